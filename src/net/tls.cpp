#include "net/tls.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <cerrno>
#include <system_error>

#include "core/file_name.h"
#include "core/openssl.h"
#include "core/units.h"
#include "net/tls_context.h"

namespace onceguard::net {
namespace {

TlsConfig tls_client() {
  auto context = std::make_shared<TlsContext>(TlsContext::tls_client);
  context->set_verify_mode(boost::asio::ssl::verify_peer);
  // An intermediate authority that is trusted by name needs no root above it.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context->native_handle()), X509_V_FLAG_PARTIAL_CHAIN);
  return context;
}

// OpenSSL keeps its errors for each thread, where they would confuse the next TLS call.
[[noreturn]] void refuse(const std::filesystem::path& file, std::string_view fault) {
  ERR_clear_error();
  throw core::BadValue{fmt::format("{} {}", core::shown_name(file), fault)};
}

core::Owned<BIO, BIO_free> open(const std::filesystem::path& file) {
  std::error_code error;
  const auto size = std::filesystem::file_size(file, error);
  if (error) refuse(file, "cannot be read: " + error.message());
  if (size > core::mib) refuse(file, "is over 1MiB, so it is no certificate or key");
  core::Owned<BIO, BIO_free> input{BIO_new_file(file.c_str(), "rb")};
  if (!input) refuse(file, "cannot be read: " + std::generic_category().message(errno));
  return input;
}

}  // namespace

TlsConfig trust_system() {
  TlsConfig context = tls_client();
  context->set_default_verify_paths();
  return context;
}

TlsConfig trust_only(const std::filesystem::path& ca_file) {
  TlsConfig context = tls_client();
  if (SSL_CTX_load_verify_file(context->native_handle(), ca_file.c_str()) != 1) {
    refuse(ca_file, "is not a readable file of certificates; name one in PEM form");
  }
  return context;
}

void expect_name(TlsContext& client, std::string name) { client.expected_name = std::move(name); }

TlsConfig tls_server() {
  auto context = std::make_shared<TlsContext>(TlsContext::tls_server);
  SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_RENEGOTIATION);
  // For TLS 1.2: only those with forward secrecy and authenticated encryption, as all of TLS 1.3's are.
  SSL_CTX_set_cipher_list(context->native_handle(), "ECDHE+AESGCM:ECDHE+CHACHA20");
  return context;
}

void use_certificate(TlsContext& context, const std::filesystem::path& file) {
  if (!core::Owned<X509, X509_free>{PEM_read_bio_X509(open(file).get(), nullptr, core::no_password, nullptr)}) {
    refuse(file, "holds no certificate in PEM form; name a file that has BEGIN CERTIFICATE in it");
  }
  if (SSL_CTX_use_certificate_chain_file(context.native_handle(), file.c_str()) != 1) {
    const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
    refuse(file,
           fmt::format("has a certificate that cannot be used: {}", reason != nullptr ? reason : "it is damaged"));
  }
}

void use_key(TlsContext& context, const std::filesystem::path& file) {
  const core::Owned<EVP_PKEY, EVP_PKEY_free> key{
      PEM_read_bio_PrivateKey(open(file).get(), nullptr, core::no_password, nullptr)};
  if (!key) refuse(file, "holds no private key in PEM form, or one with a password; convert it with `openssl pkey`");
  const X509* const certificate = SSL_CTX_get0_certificate(context.native_handle());
  if (certificate == nullptr) return;  // that error has been reported
  if (X509_check_private_key(certificate, key.get()) != 1 ||
      SSL_CTX_use_PrivateKey(context.native_handle(), key.get()) != 1) {
    refuse(file, "does not match the certificate; name the key of the first certificate in that file");
  }
}

}  // namespace onceguard::net
