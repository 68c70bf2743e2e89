// A gRPC service with a synchronous method and a callback one, and a client that calls each of them twice.
// Usage: grpc_service [STORE]
#include <onceguard/grpc.h>

#include <atomic>
#include <iostream>

#include "payments.grpc.pb.h"

namespace {

using namespace std::chrono_literals;
using onceguard::Mode;
using onceguard::grpc::field;
using onceguard::grpc::metadata;
using shop::PayReply;
using shop::PayRequest;

class Payments final : public shop::Payments::WithCallbackMethod_Refund<shop::Payments::Service> {
 public:
  explicit Payments(onceguard::Store store) : store_{std::move(store)} {}

  grpc::Status Pay(grpc::ServerContext* context, const PayRequest* request, PayReply* reply) override {
    return pay_.run(*context, *request, *reply, [&] { return book(*request, *reply); });
  }

  grpc::ServerUnaryReactor* Refund(grpc::CallbackServerContext* context, const PayRequest* request,
                                   PayReply* reply) override {
    return refund_.start(*context, *request, *reply, [this, request, reply](const onceguard::grpc::Finish& finish) {
      finish(book(*request, *reply));
    });
  }

 private:
  grpc::Status book(const PayRequest& request, PayReply& reply) {
    if (request.cents() <= 0) return {grpc::INVALID_ARGUMENT, "cents must be positive"};
    reply.set_number(++bookings_);
    return grpc::Status::OK;
  }

  onceguard::Store store_;
  std::atomic<long> bookings_ = 0;

  const onceguard::grpc::Method<PayRequest, PayReply> pay_{
      onceguard::Guard{store_, {.name = "pay", .mode = Mode::replay, .wait = 10s}},
      {.caller = metadata("x-user"), .key = field(&PayRequest::request_id)}};

  // Its key is the metadata `idempotency-key`.
  const onceguard::grpc::Method<PayRequest, PayReply> refund_{
      onceguard::Guard{store_, {.name = "refund", .mode = Mode::replay, .wait = 10s}}, {.caller = metadata("x-user")}};
};

// Returns the booking's number.
long call(shop::Payments::Stub& client, decltype(&shop::Payments::Stub::Pay) method) {
  grpc::ClientContext context;
  context.AddMetadata("x-user", "u17");
  context.AddMetadata("idempotency-key", "9b2e");
  PayRequest request;
  request.set_request_id("4f1c");
  request.set_cents(1299);
  PayReply reply;
  const grpc::Status status = (client.*method)(&context, request, &reply);
  if (!status.ok()) throw std::runtime_error{status.error_message()};
  std::cout << context.GetServerTrailingMetadata().find("onceguard-outcome")->second << ": " << reply.number() << '\n';
  return reply.number();
}

}  // namespace

int main(int argc, char** argv) {
  Payments service{onceguard::open_store(argc > 1 ? argv[1] : "memory")};
  const auto server = grpc::ServerBuilder{}.RegisterService(&service).BuildAndStart();
  shop::Payments::Stub client{server->InProcessChannel({})};
  for (const auto method : {&shop::Payments::Stub::Pay, &shop::Payments::Stub::Refund}) {
    const long first = call(client, method);
    if (call(client, method) != first) return 1;
  }
}
