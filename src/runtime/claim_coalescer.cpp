#include "runtime/claim_coalescer.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace onceguard::runtime {
namespace {

using core::Verdict;

// How many followers, from the first on, can take the sender's answer as their own.
std::size_t followers_answered(Verdict verdict, std::size_t earlier, std::size_t all) {
  if (verdict == Verdict::acquired) return 0;
  if (verdict == Verdict::replayed || verdict == Verdict::error) return all;
  // The key may have been settled after the store answered, and before a later follower came.
  return earlier;
}

}  // namespace

void ClaimCoalescer::send(const core::Operation& claim, core::StoreSession::AnswerHandler handler) {
  if (claim.verb != core::Verb::claim || claim.mode != Mode::replay) {
    store_.send(claim, std::move(handler));
    return;
  }
  const auto [entry, is_new] = groups_.try_emplace(&claim);
  if (is_new) {
    entry->second.sender = {&claim, std::move(handler)};
    send_for(entry);
  } else {
    entry->second.followers.push_back({&claim, std::move(handler)});
  }
}

void ClaimCoalescer::send_for(Groups::iterator entry) {
  Group& group = entry->second;
  group.earlier_followers = group.followers.size();
  core::Operation claim = *group.sender.claim;
  claim.will_wait =
      claim.will_wait || std::ranges::any_of(group.followers, [](const Member& it) { return it.claim->will_wait; });
  store_.send(std::move(claim), [this, entry](core::Answer answer) { on_answer(entry, std::move(answer)); });
}

void ClaimCoalescer::on_answer(Groups::iterator entry, core::Answer answer) {
  Group group = std::move(entry->second);
  groups_.erase(entry);
  Members& followers = group.followers;
  const auto unanswered = followers.begin() + static_cast<std::ptrdiff_t>(followers_answered(
                                                  answer.verdict, group.earlier_followers, followers.size()));
  if (unanswered != followers.end()) {
    Group next{.sender = std::move(*unanswered),
               .followers = {std::move_iterator{unanswered + 1}, std::move_iterator{followers.end()}}};
    const core::Operation* const claim = next.sender.claim;
    send_for(groups_.emplace(claim, std::move(next)).first);
  }
  if (unanswered == followers.begin()) {
    group.sender.handler(std::move(answer));
    return;
  }
  group.sender.handler(answer);
  answer.in_doubt_until.reset();  // the followers' claims were never sent
  std::for_each(followers.begin(), unanswered, [&](const Member& follower) { follower.handler(answer); });
}

}  // namespace onceguard::runtime
