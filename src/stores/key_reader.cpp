#include "stores/key_reader.h"

#include <utility>

#include "core/digest.h"

namespace onceguard::stores {
namespace {

struct Reading {
  Session& session;
  bool unknown_only;
  std::function<void(KeyPage)> handler;
  KeyPage result;
  std::size_t answers = 0;

  void on_answer(const std::string& id, const core::Answer& answer) {
    if (answer.bad_record) {
      ++result.unreadable;
    } else if (answer.verdict == core::Verdict::error) {
      result.page.error = answer.error;
    } else if (answer.snapshot && (!unknown_only || answer.snapshot->state == core::State::unknown)) {
      result.keys.push_back({id, answer.snapshot});
    } else if (unknown_only && (!answer.snapshot || answer.snapshot->state == core::State::done)) {
      session.remove_from_index(id);
    }
    if (++answers == result.page.keys.size()) handler(std::move(result));
  }
};

}  // namespace

void read_keys(Session& session, const Scan& scan, std::function<void(KeyPage)> handler) {
  const auto reading = std::make_shared<Reading>(Reading{session, scan.unknown_only, std::move(handler)});
  session.scan(scan, [reading](Page page) {
    std::erase_if(page.keys, std::not_fn(core::is_key_id));  // others may keep their keys under the same prefix
    reading->result.page = std::move(page);
    for (const std::string& id : reading->result.page.keys) {
      reading->session.send({.verb = core::Verb::inspect, .key = id},
                            [reading, id](const core::Answer& answer) { reading->on_answer(id, answer); });
    }
    if (reading->result.page.keys.empty()) reading->handler(std::move(reading->result));
  });
}

}  // namespace onceguard::stores
