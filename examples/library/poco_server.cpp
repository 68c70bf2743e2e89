// An adapter for a framework that Onceguard has none for: Poco's HTTP server.
// Usage: poco_server STORE PORT
#include <Poco/Net/HTTPRequestHandler.h>
#include <Poco/Net/HTTPServer.h>
#include <Poco/Net/HTTPServerRequest.h>
#include <Poco/Net/HTTPServerResponse.h>
#include <Poco/StreamCopier.h>
#include <onceguard/policy.h>
#include <unistd.h>

#include <atomic>
#include <iostream>

namespace {

namespace adapter = onceguard::adapter;
namespace net = Poco::Net;

adapter::Reply create_order(const onceguard::HeaderList& /*headers*/, const std::string& /*body*/) {
  static std::atomic<int> orders = 0;
  return {201, {{"Content-Type", "application/json"}}, "{\"order\": " + std::to_string(++orders) + "}"};
}

adapter::Reply serve(const onceguard::Policy& policy, const adapter::Request& request) {
  adapter::Call call{policy, request};
  call.admit();
  if (const auto& answer = call.answer()) return *answer;

  adapter::Reply reply = create_order(call.start_work(), request.body);
  for (auto& header : call.finish(reply)) reply.headers.push_back(std::move(header));
  return call.answer().value_or(reply);
}

class Handler final : public net::HTTPRequestHandler {
 public:
  explicit Handler(onceguard::Policy policy) : policy_{std::move(policy)} {}

  void handleRequest(net::HTTPServerRequest& request, net::HTTPServerResponse& response) override {
    std::string body;
    if (request.hasContentLength() || request.getChunkedTransferEncoding()) {
      Poco::StreamCopier::copyToString(request.stream(), body);
    }
    const adapter::Reply reply = serve(policy_, {.method = request.getMethod(),
                                                 .target = request.getURI(),
                                                 .body = std::move(body),
                                                 .peer_ip = request.clientAddress().host().toString(),
                                                 .headers = {request.begin(), request.end()}});
    response.setStatusAndReason(static_cast<net::HTTPResponse::HTTPStatus>(reply.status));
    for (const auto& [name, value] : reply.headers) response.add(name, value);
    const std::string content = reply.body.value_or("");
    response.sendBuffer(content.data(), content.size());
  }

 private:
  onceguard::Policy policy_;
};

class Handlers final : public net::HTTPRequestHandlerFactory {
 public:
  explicit Handlers(onceguard::Policy policy) : policy_{std::move(policy)} {}

  net::HTTPRequestHandler* createRequestHandler(const net::HTTPServerRequest& /*request*/) override {
    return std::make_unique<Handler>(policy_).release();
  }

 private:
  onceguard::Policy policy_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: poco_server STORE PORT\n";
    return 2;
  }
  const onceguard::HttpGuard guard{.settings = {.name = "orders", .mode = onceguard::Mode::replay},
                                   .match = {"POST /orders"},
                                   .caller = "header.X-User"};
  const onceguard::Policy policy{onceguard::open_store(argv[1]), {.guards = {guard}}};
  const net::ServerSocket socket{net::SocketAddress{"127.0.0.1", argv[2]}};
  net::HTTPServer server{Poco::makeShared<Handlers>(policy), socket, Poco::makeAuto<net::HTTPServerParams>()};
  server.start();
  pause();
}
