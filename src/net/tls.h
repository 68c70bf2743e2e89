#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace onceguard::net {

struct TlsContext;

// What one side of a TLS connection trusts and presents. Once it is set up, threads may share it.
using TlsConfig = std::shared_ptr<TlsContext>;

// For a client.
TlsConfig trust_system();
// Throws core::BadValue.
TlsConfig trust_only(const std::filesystem::path& ca_file);
// The server's certificate must have this name, whatever address is dialled.
void expect_name(TlsContext& client, std::string name);

// It still needs a certificate and its key.
TlsConfig tls_server();

// Call them in this order. Both take a PEM file, and throw core::BadValue.
void use_certificate(TlsContext& context, const std::filesystem::path& file);
void use_key(TlsContext& context, const std::filesystem::path& file);

}  // namespace onceguard::net
