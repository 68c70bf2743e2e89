#include "config/read_tls.h"

#include <algorithm>

namespace onceguard::config {
namespace {

void read_certificate(Section& section, const std::string& prefix, const std::filesystem::path& folder,
                      net::TlsContext& tls) {
  if (const auto certificate = section.require(prefix + "certificate", "certificate.pem")) {
    certificate->read([&](const std::string& name) { net::use_certificate(tls, folder / name); });
  }
  if (const auto key = section.require(prefix + "key", "key.pem")) {
    key->read([&](const std::string& name) { net::use_key(tls, folder / name); });
  }
}

}  // namespace

net::TlsConfig read_listener_tls(Section& section, const std::filesystem::path& folder) {
  const auto map = section.find("tls");
  if (!map) return nullptr;
  Section files{*map};
  net::TlsConfig tls = net::tls_server();
  read_certificate(files, "", folder, *tls);
  files.refuse_unknown();
  return tls;
}

void read_upstream_tls(Section& file, const std::filesystem::path& folder, std::vector<Upstream>& upstreams) {
  const auto secure = std::ranges::find_if(upstreams, [](const Upstream& it) { return it.tls != nullptr; });
  if (secure == upstreams.end()) {
    for (const char* name : {"upstream_ca", "upstream_certificate", "upstream_key"}) {
      file.find(name);
      // With no upstream, the error is in that setting.
      if (!upstreams.empty())
        file.refuse(name, "has a meaning only for an https:// upstream; remove it, or change the upstream");
    }
    return;
  }
  net::TlsConfig tls = secure->tls;
  file.read("upstream_ca", tls, [&](const std::string& name) { return net::trust_only(folder / name); });
  const bool has_certificate = file.find("upstream_certificate").has_value();
  if (file.find("upstream_key") || has_certificate) read_certificate(file, "upstream_", folder, *tls);
  for (Upstream& upstream : upstreams) {
    if (upstream.tls) upstream.tls = tls;
  }
}

}  // namespace onceguard::config
