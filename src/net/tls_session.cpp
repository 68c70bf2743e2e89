#include "net/tls_session.h"

#include <openssl/err.h>

#include <algorithm>
#include <array>
#include <boost/asio/ssl/stream.hpp>

#include "net/tls_context.h"

namespace onceguard::net {

namespace ssl = boost::asio::ssl;

struct TlsSession::Layer : ssl::stream<Socket&> {
  using stream::stream;
};

TlsSession::TlsSession(Socket& socket, TlsConfig config)
    : config_{std::move(config)}, layer_{std::make_unique<Layer>(socket, *config_)} {}

TlsSession::TlsSession(Socket& socket, TlsConfig config, const std::string& host)
    : TlsSession{socket, std::move(config)} {
  is_client_ = true;
  SSL* const session = layer_->native_handle();
  const std::string& name = config_->expected_name.empty() ? host : config_->expected_name;
  ErrorCode is_name;
  boost::asio::ip::make_address(name, is_name);
  // This takes an address as well as a name.
  if (SSL_set1_host(session, name.c_str()) != 1) throw std::runtime_error{"OpenSSL cannot check a host's name"};
  if (is_name) SSL_set_tlsext_host_name(session, name.c_str());
}

TlsSession::~TlsSession() = default;

void TlsSession::handshake(std::function<void(std::string)> done) {
  const auto side = is_client_ ? ssl::stream_base::client : ssl::stream_base::server;
  layer_->async_handshake(side, [this, done = std::move(done)](const ErrorCode& error) {
    const long verdict = SSL_get_verify_result(layer_->native_handle());
    const std::string why = verdict == X509_V_OK ? error.message() : X509_verify_cert_error_string(verdict);
    done(error ? "TLS: " + why : "");
  });
}

// In TLS 1.3 the client finishes its handshake first. The server's refusal then comes as an alert, in place of data.
bool TlsSession::is_handshake_refusal(const ErrorCode& first_read) const {
  constexpr std::array alerts{SSL_AD_CERTIFICATE_REQUIRED, SSL_AD_HANDSHAKE_FAILURE,      SSL_AD_BAD_CERTIFICATE,
                              SSL_AD_UNKNOWN_CA,           SSL_AD_CERTIFICATE_UNKNOWN,    SSL_AD_CERTIFICATE_EXPIRED,
                              SSL_AD_CERTIFICATE_REVOKED,  SSL_AD_UNSUPPORTED_CERTIFICATE};
  if (first_read.category() != boost::asio::error::get_ssl_category()) return false;
  const int alert = ERR_GET_REASON(static_cast<unsigned long>(first_read.value())) - SSL_AD_REASON_OFFSET;
  return SSL_version(layer_->native_handle()) >= TLS1_3_VERSION && std::ranges::find(alerts, alert) != alerts.end();
}

// Asio would wait for the peer's close_notify, so for this call the session is told that it has come.
void TlsSession::send_close_notify() {
  SSL* const session = layer_->native_handle();
  const int before = SSL_get_shutdown(session);
  SSL_set_shutdown(session, before | SSL_RECEIVED_SHUTDOWN);
  ErrorCode ignored;  // the peer may have gone already
  std::ignore = layer_->shutdown(ignored);
  SSL_set_shutdown(session, before | SSL_SENT_SHUTDOWN);
}

void TlsSession::read_some(boost::asio::mutable_buffer buffer, Handler handler) {
  layer_->async_read_some(buffer, [handler = std::move(handler)](const ErrorCode& error, std::size_t size) {
    handler(error == ssl::error::stream_truncated ? abrupt_end : error, size);
  });
}

void TlsSession::write_some(boost::asio::const_buffer buffer, Handler handler) {
  layer_->async_write_some(buffer, std::move(handler));
}

}  // namespace onceguard::net
