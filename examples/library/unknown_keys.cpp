// Two ways to decide a key whose work may or may not have been done.
#include <onceguard/admin.h>
#include <onceguard/onceguard.h>

#include <iostream>
#include <map>

namespace {

using onceguard::CheckAnswer;
using onceguard::Mode;

// Stands for a payment provider. Its reply to each charge is lost.
struct Provider {
  long charge(const std::string& request_id) {
    charges[request_id] = 7;
    throw std::runtime_error{"the connection broke"};
  }

  [[nodiscard]] std::optional<long> find(const std::string& request_id) const {
    const auto found = charges.find(request_id);
    return found == charges.end() ? std::nullopt : std::optional{found->second};
  }

  std::map<std::string, long> charges;
};

std::optional<long> try_to_pay(const onceguard::Guard& payments, Provider& provider,
                               const std::string& request_id) try {
  const auto charge = payments.run({request_id}, [&] { return provider.charge(request_id); });
  std::cout << to_string(charge.outcome()) << '\n';
  return charge ? std::optional{*charge} : std::nullopt;
} catch (const std::runtime_error& error) {
  std::cout << error.what() << '\n';
  return std::nullopt;
}

bool with_a_check(const onceguard::Store& store) {
  Provider provider;
  const auto ask_provider = [&](const onceguard::UnknownCall& call) {
    const std::optional<long> charge = provider.find(call.key.at(0));
    return charge ? CheckAnswer::done(*charge) : CheckAnswer::cannot_tell();
  };
  const onceguard::Guard payments{store, {.name = "checked", .mode = Mode::replay, .check_unknown = ask_provider}};

  return !try_to_pay(payments, provider, "4f1c") && try_to_pay(payments, provider, "4f1c") == 7;
}

bool as_an_operator(const onceguard::Store& store) {
  Provider provider;
  const onceguard::Guard payments{store, {.name = "payments", .mode = Mode::replay}};
  const std::string request_id = "4f1c";
  try_to_pay(payments, provider, request_id);

  const onceguard::StoreAdmin admin{store};
  const auto key = admin.inspect(payments.key_id({request_id}));
  const bool resolved = key && key->state == onceguard::KeyState::unknown && admin.resolve(*key, 7L);

  return resolved && try_to_pay(payments, provider, request_id) == 7;
}

}  // namespace

int main() {
  const auto store = onceguard::open_store("memory");
  return with_a_check(store) && as_an_operator(store) ? 0 : 1;
}
