#include <fmt/format.h>

#include <utility>

#include "http/body/parameters.h"
#include "http/passage.h"
#include "library/backend.h"
#include "library/http_policy.h"

namespace onceguard::detail {
namespace {

// A framework may hand over what could not stand on the wire, such as a line break that it has percent-decoded.
http::Headers headers_of(const HeaderList& list) {
  http::Headers headers;
  for (const auto& [name, value] : list) {
    std::string escaped;
    for (const char c : value) {
      escaped +=
          http::is_header_value({&c, 1}) ? std::string{c} : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    if (http::is_token(name)) headers.add(name, escaped);
  }
  return http::end_to_end(headers);
}

// For a framework that keeps only the fields. A file that was left empty has no name, but still has this type.
std::string multipart_body(const HttpRequest& request) {
  const http::Headers headers = headers_of(request.headers);
  auto type = http::parse_parameterised(headers.find("Content-Type").value_or(""));
  const std::string delimiter = "--" + (type ? type->parameters["boundary"] : "");
  std::string body;
  for (const auto& [name, content, file, content_type] : request.fields) {
    body += fmt::format("{}\r\nContent-Disposition: form-data; name=\"{}\"", delimiter, name);
    if (!file.empty() || content_type == "application/octet-stream") body += fmt::format("; filename=\"{}\"", file);
    if (!content_type.empty()) body.append("\r\nContent-Type: ").append(content_type);
    body.append("\r\n\r\n").append(content).append("\r\n");
  }
  return body + delimiter + "--\r\n";
}

HeaderList list_of(const http::Headers& headers) {
  HeaderList list;
  for (const http::Header& header : headers) list.emplace_back(header.name, header.value);
  return list;
}

// The loop's side of a call. Like a Ticket, it holds no reference to its Store.
struct Journey : std::enable_shared_from_this<Journey> {
  Journey(const HttpPolicy& policy, HttpRequest request)
      : passage{policy.rules,
                {.method = std::move(request.method),
                 .target = std::move(request.target),
                 .headers = headers_of(request.headers),
                 .body = std::move(request.body),
                 .peer_ip = std::move(request.peer_ip)},
                policy.store->log()} {}

  void admit(runtime::Engine& engine, core::Task done) {
    claiming = true;
    passage.claim(engine, [self = shared_from_this(), done = std::move(done)] { self->on_claims(done); });
  }

  void on_claims(const core::Task& done) {
    claiming = false;
    if (withdrawn || passage.refuse_if_lapsed()) {
      passage.release([self = shared_from_this(), done] { self->decide(done); });
    } else {
      decide(done);
    }
  }

  void decide(const core::Task& done) {
    if (const auto& own = passage.answer()) {
      answer = {own->status, list_of(own->headers), std::string{own->content()},
                own->has_length_for(passage.request().method)};
    } else {
      answer.reset();
      if (passage.holds_claims())
        claim_headers = {{"Onceguard-Fence", std::to_string(passage.fence())}, {"Onceguard-Key", passage.key()}};
    }
    done();
  }

  void withdraw(core::Task done) {
    withdrawn = true;
    if (claiming) {
      passage.stop_waiting();
      done();
    } else {
      passage.release(std::move(done));
    }
  }

  http::Passage passage;
  bool claiming = false;
  bool withdrawn = false;
  // It stays this only if the store's thread fails half way.
  std::optional<HttpReply> answer = HttpReply{.status = 503, .body = ""};
  HeaderList claim_headers;
  http::Headers reply_headers;
  HttpReply reply;
  std::shared_ptr<Journey> kept_for_ever;
};

}  // namespace

struct HttpCall::State : core::Pinned {
  enum class Phase : std::uint8_t { made, claiming, working, settled };

  State() = default;
  ~State();

  // Keeps the journey until the step is over.
  template <class Step>
  void on_loop(Step step, Done done) {
    policy->store->run(
        [journey = journey, step](runtime::Engine& engine, core::Task over) {
          step(*journey, engine, [journey, over = std::move(over)] { over(); });
        },
        std::move(done));
  }

  std::shared_ptr<const HttpPolicy> policy;
  std::shared_ptr<Journey> journey;
  Phase phase = Phase::made;
  bool blocks = true;
  HeaderList headers;
};

HttpCall::State::~State() {
  try {
    if (phase == Phase::working) {
      journey->passage.label(0, {});
      on_loop([](Journey& own, runtime::Engine&, core::Task over) { own.passage.drop(std::move(over)); },
              blocks ? Done{} : [] {});
    } else if (phase == Phase::claiming) {
      on_loop([](Journey& own, runtime::Engine&, core::Task over) { own.withdraw(std::move(over)); }, [] {});
    }
  } catch (const std::exception&) {
    // Out of memory. A journey with claims may be ended only on its loop, so it is left to lapse after max_hold.
    journey->kept_for_ever = journey;
  }
}

HttpCall::HttpCall(const Policy& policy, HttpRequest request) : state_{std::make_shared<State>()} {
  state_->policy = policy.policy_;
  state_->headers = request.headers;
  if (!request.fields.empty()) request.body = multipart_body(request);
  state_->journey = std::make_shared<Journey>(*policy.policy_, std::move(request));
  http::Passage& passage = state_->journey->passage;
  if (passage.needs_whole_request() && passage.request().body.size() > policy.policy_->limits.body) {
    passage.refuse_body(Outcome::too_large);
  }
  if (!passage.answer()) passage.identify();
}

void HttpCall::admit(Done done) {
  state_->phase = State::Phase::claiming;
  state_->blocks = !done;
  state_->on_loop([](Journey& own, runtime::Engine& engine, core::Task over) { own.admit(engine, std::move(over)); },
                  std::move(done));
}

const std::optional<HttpReply>& HttpCall::answer() const { return state_->journey->answer; }

HeaderList HttpCall::start_work() {
  HeaderList headers = std::move(state_->headers);
  std::erase_if(headers, [](const auto& header) { return http::is_onceguard_header(header.first); });
  for (const auto& header : state_->journey->claim_headers) headers.push_back(header);
  state_->phase = State::Phase::working;
  return headers;
}

HeaderList HttpCall::finish(HttpReply reply, Done done) {
  Journey& journey = *state_->journey;
  HeaderList labels = list_of(journey.passage.label(reply.status, {}));
  if (reply.body && reply.body->size() > state_->policy->limits.reply) reply.body.reset();
  journey.reply_headers = headers_of(reply.headers);
  journey.reply = std::move(reply);
  state_->on_loop(
      [](Journey& own, runtime::Engine&, core::Task over) {
        own.passage.settle(own.reply.status, own.reply_headers, own.reply.body, std::move(over));
      },
      std::move(done));
  state_->phase = State::Phase::settled;
  return labels;
}

}  // namespace onceguard::detail
