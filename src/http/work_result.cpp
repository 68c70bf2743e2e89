#include "http/work_result.h"

#include <algorithm>

namespace onceguard::http {
namespace {

bool matches_body(const Guard& guard, const Headers& headers, std::string_view body, std::size_t inflate_limit) {
  if (std::ranges::none_of(guard.release_on, &ReleaseRule::reads_body)) return false;
  Inflated inflated;
  if (const ContentEncoding encoding = content_encoding(headers); encoding != ContentEncoding::identity) {
    inflated = inflate_body(body, encoding, inflate_limit);
    if (inflated.status != Inflated::Status::ok) return false;
    body = inflated.bytes;
  }
  return std::ranges::any_of(guard.release_on, [&](const ReleaseRule& rule) { return rule.matches_body(body); });
}

}  // namespace

runtime::WorkReport report_for(const Guard& guard, const WorkResult& result, std::size_t inflate_limit) {
  runtime::WorkReport report{.progress = result.progress, .failure = result.failure, .status = result.status};
  if (result.progress != runtime::Progress::answered) return report;
  for (const ReleaseRule& rule : guard.release_on) {
    if (rule.matches_status(result.status)) report.status_in_release_on = true;
    if (rule.matches_headers(*result.headers)) report.content_in_release_on = true;
  }
  if (result.body && matches_body(guard, *result.headers, *result.body, inflate_limit)) {
    report.content_in_release_on = true;
  }
  return report;
}

}  // namespace onceguard::http
