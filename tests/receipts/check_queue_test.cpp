#include "receipts/check_queue.h"

#include <gtest/gtest.h>

namespace onceguard::receipts {
namespace {

using namespace std::chrono_literals;
using enum core::ReceiptQuery;

class Queue : public ::testing::Test {
 protected:
  bool add(core::ReceiptQuery query, const std::string& key, char claim = 'a', bool in_background = false) {
    const core::Receipt receipt{key, core::with_receipt({claim}, {}), {}};
    return queue.add(
        {.query = query, .key = key, .receipt = receipt, .in_background = in_background},
        [](const core::ReceiptAnswer&) {}, now);
  }

  CheckQueue queue;
  CheckQueue::Clock::time_point now;
};

TEST_F(Queue, RepeatsShareOneVoid) {
  add(find_or_void, "k");
  CheckQueue::Job* const job = queue.start_next();
  for (int i = 0; i < 2000; ++i) ASSERT_TRUE(add(find_or_void, "k"));
  EXPECT_EQ(queue.start_next(), nullptr);
  EXPECT_EQ(queue.finish(*job, false, now).size(), 2001U);
  EXPECT_EQ(queue.start_next(), nullptr);
}

TEST_F(Queue, ClaimsOfOneKeyTakeTurns) {
  add(find_or_void, "k", 'a');
  add(find_or_void, "k", 'b');
  CheckQueue::Job* const first = queue.start_next();
  EXPECT_EQ(queue.start_next(), nullptr);
  EXPECT_EQ(queue.finish(*first, false, now).size(), 1U);
  EXPECT_NE(queue.start_next(), nullptr);
}

TEST_F(Queue, AFloodOfReadsLeavesRoomForACallerInDoubt) {
  int accepted = 0;
  for (int i = 0; i < 1000; ++i) accepted += add(find, std::to_string(i)) ? 1 : 0;
  for (int i = 0; i < 10; ++i) add(find_or_void, "old" + std::to_string(i), 'a', true);
  std::size_t running = 0;
  while (queue.start_next() != nullptr) ++running;
  EXPECT_EQ(accepted, 256);
  EXPECT_EQ(running, connections_per_database - 1);
  ASSERT_TRUE(add(find_or_void, "old5"));
  EXPECT_EQ(queue.start_next()->request.key, "old5");
}

TEST_F(Queue, AnOpenTransactionIsTriedAgainAfterTheOthersUntilEachCallersDeadline) {
  add(find_or_void, "open");
  add(find_or_void, "other");
  CheckQueue::Job* const open = queue.start_next();
  now += 1s;
  add(find_or_void, "open");
  EXPECT_EQ(queue.finish(*open, true, now).size(), 0U);
  EXPECT_EQ(queue.start_next()->request.key, "other");
  for (int second = 0; second < 2; ++second) {
    ASSERT_EQ(queue.start_next(), open);
    EXPECT_EQ(queue.finish(*open, true, now += 1s).size(), 1U);
  }
  EXPECT_EQ(queue.start_next(), nullptr);
}

}  // namespace
}  // namespace onceguard::receipts
