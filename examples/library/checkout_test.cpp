// Unit tests of code that uses a guard, with no server and no sleep.
#include <gtest/gtest.h>
#include <onceguard/testing.h>

namespace {

using namespace std::chrono_literals;
using onceguard::Mode;
using onceguard::Outcome;

// The code under test.
class Checkout {
 public:
  explicit Checkout(const onceguard::Store& store)
      : payments_{store, {.name = "payments", .mode = Mode::replay, .ttl = 1h}} {}

  onceguard::Result<int> pay(const std::string& request_id) {
    return payments_.run({request_id}, [this] { return ++charges_; });
  }

 private:
  onceguard::Guard payments_;
  int charges_ = 0;
};

std::string text_for_customer(const onceguard::Result<int>& charge) {
  if (charge) return "Paid.";
  return charge.outcome() == Outcome::unknown ? "Please call us." : "Please try again.";
}

TEST(Checkout, ARepeatIsReplayedForAnHour) {
  const onceguard::TestStore store;
  Checkout checkout{store};
  EXPECT_EQ(*checkout.pay("4f1c"), 1);
  store.advance(59min);
  EXPECT_EQ(*checkout.pay("4f1c"), 1);
  store.advance(1min);
  EXPECT_EQ(*checkout.pay("4f1c"), 2);
}

TEST(Checkout, NothingIsChargedWhileTheStoreIsDown) {
  const onceguard::TestStore store;
  Checkout checkout{store};
  store.fail();
  EXPECT_EQ(checkout.pay("4f1c").outcome(), Outcome::store_unavailable);
  store.recover();
  EXPECT_EQ(*checkout.pay("4f1c"), 1);
}

TEST(Checkout, ACustomerIsNotAskedToRepeatAPaymentThatMayHaveBeenMade) {
  EXPECT_EQ(text_for_customer(onceguard::refused_result<int>(Outcome::unknown)), "Please call us.");
}

}  // namespace
