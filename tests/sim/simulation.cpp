#include "sim/simulation.h"

#include "sim/workload.h"

namespace onceguard::sim {
namespace {

using namespace std::chrono_literals;
using core::Duration;

constexpr Duration faulty_phase = 2s;
constexpr int bursts = 12;
constexpr std::size_t most_faults = 8;

class Simulation {
 public:
  Simulation(std::uint64_t seed, PlantedBug plant, bool tracing) : world_{seed, plant, tracing} {
    processes_.resize(2 + random_.below(3));
    for (auto& process : processes_) process = std::make_unique<Process>(world_, ++processes_started_);
    world_.store.announce = [this](const std::string& key) {
      for (const auto& process : processes_) process->session().announce(key);
    };
  }

  Report run() {
    plan_requests();
    for (std::size_t faults = random_.below(most_faults + 1); faults > 0; --faults) {
      world_.loop.after(random_.up_to(faulty_phase), [this] { inject_fault(); });
    }
    world_.loop.after(faulty_phase + longest_fault, [] {});
    run_until_idle();

    skip(longest_lease);
    world_.checker.check_healed();
    pass_a_lock_round();
    return world_.checker.report();
  }

 private:
  static constexpr Duration longest_fault = 1200ms;

  std::unique_ptr<Process>& any_process() { return processes_[random_.below(processes_.size())]; }

  void plan_requests() {
    for (int i = 0; i < bursts; ++i) {
      const Duration moment = random_.up_to(faulty_phase);
      const auto spread = random_.pick<Duration>({2ms, 200ms});
      for (Request& request : workload_.burst(moment)) {
        world_.loop.after(moment + random_.up_to(spread),
                          [this, request = std::move(request)]() mutable { any_process()->serve(std::move(request)); });
      }
    }
  }

  void inject_fault() {
    const Duration length = random_.up_to(random_.pick<Duration>({150ms, longest_fault}));
    auto& victim = any_process();
    if (random_.percent(15)) {
      victim->crash();
      victim = std::make_unique<Process>(world_, ++processes_started_);
    } else if (random_.percent(20)) {
      victim->pause(length);
    } else {
      const auto until =
          random_.pick({&Network::stormy_until, &Network::stormy_until, &Network::cut_until, &Network::stalled_until});
      const bool at_the_store = random_.percent(50);
      for (const auto& process : processes_) {
        if (at_the_store || process == victim) process->session().network().*until = world_.loop.now() + length;
      }
    }
  }

  // With nothing wrong, each waiter must be woken by the store: neither a lease nor a wait ends in time to help it.
  void pass_a_lock_round() {
    const auto rules = std::make_shared<http::Rules>(
        http::Rules{.guards = {guard_named("healed", {.mode = Mode::lock, .lease = 1h, .wait = 1h})}});
    http::Headers headers;
    headers.add("healed", "0");
    const auto executed = [this] { return Report{world_.checker.report()}.counts["executed"]; };
    const std::uint64_t before = executed();
    constexpr unsigned contenders = 4;
    for (unsigned i = 0; i < contenders; ++i) {
      any_process()->serve({.rules = rules, .headers = headers, .work = random_.up_to(10ms)});
    }
    run_until_idle();
    world_.checker.require(executed() == before + contenders, rule::never_stuck, "healed", "a waiter missed its turn");
  }

  void run_until_idle() {
    const core::Instant limit = world_.loop.now() + 1min;
    while (world_.checker.report().broken.empty() && step()) {
      world_.checker.require(world_.loop.now() < limit, rule::never_stuck, "a process", "it never comes to rest");
    }
    for (const auto& process : processes_) process->check_finished();
  }

  // Runs the loop that is due first. False if none has anything left.
  bool step() {
    testing::VirtualLoop* due = &world_.loop;
    auto moment = due->next_turn();
    for (const auto& process : processes_) {
      if (const auto next = process->next_turn(); next && (!moment || *next < *moment)) {
        moment = next;
        due = &process->loop();
      }
    }
    if (!moment) return false;
    skip(*moment - world_.loop.now());
    due->run_due();
    return true;
  }

  void skip(Duration duration) {
    world_.loop.skip(duration);
    for (const auto& process : processes_) process->loop().skip(duration);
  }

  World world_;
  Random& random_ = world_.random;
  Workload workload_{random_};
  std::vector<std::unique_ptr<Process>> processes_;
  std::size_t processes_started_ = 0;
};

}  // namespace

Report simulate(std::uint64_t seed, PlantedBug plant, bool tracing) { return Simulation{seed, plant, tracing}.run(); }

}  // namespace onceguard::sim
