#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>

#include "core/units.h"
#include "net/tls_session.h"

namespace onceguard::net {

namespace ssl = boost::asio::ssl;

struct TlsContext : ssl::context {
  TlsContext() : ssl::context{tls_client} {
    set_options(no_sslv3 | no_tlsv1 | no_tlsv1_1);
    set_verify_mode(ssl::verify_peer);
    // An intermediate authority that is trusted by name needs no root above it.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(native_handle()), X509_V_FLAG_PARTIAL_CHAIN);
  }
};

TlsTrust trust_system() {
  auto context = std::make_shared<TlsContext>();
  context->set_default_verify_paths();
  return context;
}

TlsTrust trust_only(const std::filesystem::path& ca_file) {
  auto context = std::make_shared<TlsContext>();
  ErrorCode error;
  std::ignore = context->load_verify_file(ca_file, error);
  ERR_clear_error();
  if (error)
    throw core::BadValue{
        fmt::format("{} is not a readable file of certificates; name one in PEM form", ca_file.string())};
  return context;
}

struct TlsSession::Layer : ssl::stream<Socket&> {
  using stream::stream;
};

TlsSession::TlsSession(Socket& socket, TlsTrust trust, const std::string& host)
    : trust_{std::move(trust)}, layer_{std::make_unique<Layer>(socket, *trust_)} {
  SSL* const session = layer_->native_handle();
  ErrorCode is_name;
  boost::asio::ip::make_address(host, is_name);
  // This takes an address as well as a name.
  if (SSL_set1_host(session, host.c_str()) != 1) throw std::runtime_error{"OpenSSL cannot check a host's name"};
  if (is_name) SSL_set_tlsext_host_name(session, host.c_str());
}

TlsSession::~TlsSession() = default;

void TlsSession::handshake(std::function<void(std::string)> done) {
  layer_->async_handshake(ssl::stream_base::client, [this, done = std::move(done)](const ErrorCode& error) {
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

void TlsSession::read_some(boost::asio::mutable_buffer buffer, Handler handler) {
  layer_->async_read_some(buffer, [handler = std::move(handler)](const ErrorCode& error, std::size_t size) {
    handler(error == ssl::error::stream_truncated ? abrupt_end : error, size);
  });
}

void TlsSession::write_some(boost::asio::const_buffer buffer, Handler handler) {
  layer_->async_write_some(buffer, std::move(handler));
}

}  // namespace onceguard::net
