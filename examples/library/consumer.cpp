// A consumer of a Redis stream that books each event once, however often it is delivered and wherever this is killed.
// Usage: consumer STORE DATABASE QUEUE_HOST QUEUE_PORT NAME
//
// The SQLite database needs the table from `onceguard schema sqlite`, and `CREATE TABLE bookings (event TEXT)`.
// The queue needs `XGROUP CREATE events bookers 0 MKSTREAM`. Send an event with `XADD events * id 4f1c`.
#include <onceguard/onceguard.h>

#include <iostream>

#include "redis_stream.h"
#include "sqlite_database.h"

namespace {

using namespace std::chrono_literals;
using onceguard::Outcome;

enum class Action : std::uint8_t { acknowledge, set_aside, deliver_again };

Action action_for(Outcome outcome) {
  switch (outcome) {
    // The work is done, by this delivery or by an earlier one.
    case Outcome::executed:
    case Outcome::unguarded:
    case Outcome::replayed:
    case Outcome::reply_unavailable: return Action::acknowledge;
    // The event itself is wrong, so another delivery would not help.
    case Outcome::key_missing:
    case Outcome::mismatch: return Action::set_aside;
    // Above all `in_progress`: its holder may yet fail, and this delivery is then the only one left.
    default: return Action::deliver_again;
  }
}

onceguard::Result<long long> book(const onceguard::Guard& events, const std::string& file,
                                  const std::string& event_id) {
  return events.run({event_id}, [&](onceguard::Claim& claim) {
    Database database{file};
    database.execute("BEGIN IMMEDIATE");
    const long long number = database.execute("INSERT INTO bookings (event) VALUES (?)", {event_id});
    database.execute("INSERT INTO onceguard_receipts (receipt, status, body) VALUES (?, 200, ?)",
                     {claim.receipt(), onceguard::receipt_body(number)});
    database.execute("COMMIT");
    return number;
  });
}

void handle(const onceguard::Guard& events, const std::string& file, RedisStream& queue,
            const RedisStream::Entry& entry) try {
  const Outcome outcome = book(events, file, entry.event_id).outcome();
  const Action action = action_for(outcome);
  if (action == Action::acknowledge) queue.acknowledge(entry);
  if (action == Action::set_aside) queue.set_aside(entry, to_string(outcome));
  std::cout << entry.id << ' ' << to_string(outcome) << '\n' << std::flush;
} catch (const std::runtime_error& error) {
  // It is not acknowledged, so it comes again. Its receipt then shows whether the work was done.
  std::cerr << entry.id << ": " << error.what() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) {
    std::cerr << "Usage: consumer STORE DATABASE QUEUE_HOST QUEUE_PORT NAME\n";
    return 2;
  }
  const auto store = onceguard::open_store(argv[1]);
  const std::string file = argv[2];
  const onceguard::Guard events{
      store, {.name = "events", .mode = onceguard::Mode::replay, .lease = 2s, .receipts = "sqlite:" + file}};

  RedisStream queue{argv[3], std::stoi(argv[4]), argv[5]};
  while (true) {
    for (const RedisStream::Entry& entry : queue.read()) handle(events, file, queue, entry);
  }
}
