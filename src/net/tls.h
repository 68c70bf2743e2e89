#pragma once

#include <filesystem>
#include <memory>

namespace onceguard::net {

struct TlsContext;

// The certificate authorities that a TLS client trusts. Threads may share one.
using TlsTrust = std::shared_ptr<TlsContext>;

TlsTrust trust_system();
// Throws core::BadValue.
TlsTrust trust_only(const std::filesystem::path& ca_file);

}  // namespace onceguard::net
