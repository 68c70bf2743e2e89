#include "receipts/mysql_url.h"

#include "core/text.h"
#include "core/units.h"
#include "net/tls.h"
#include "stores/url_parts.h"

namespace onceguard::receipts {

MysqlUrl parse_mysql_url(std::string_view text, const std::filesystem::path& folder) {
  constexpr std::uint16_t mysql_port = 3306;
  std::string_view rest = text.substr(text.find("://") + 3);
  std::string_view credentials = stores::take_credentials(rest).value_or("");
  std::string_view path = core::take_until(rest, '?');
  const std::string_view host = core::take_until(path, '/');
  if (credentials.empty() || credentials.starts_with(':') || path.empty() || path.find('/') != std::string_view::npos) {
    throw core::BadValue{"needs a user and a database; write mysql://USER:PASSWORD@HOST:PORT/DATABASE"};
  }
  MysqlUrl url{.address = core::parse_address(host, mysql_port),
               .user = stores::decode_url_part(core::take_until(credentials, ':')),
               .password = stores::decode_url_part(credentials),
               .database = stores::decode_url_part(path)};
  for (const auto& [name, value] : stores::parse_url_options(rest)) {
    if (name == "ca") {
      url.ca_file = std::filesystem::absolute(folder / value).string();
      net::trust_only(url.ca_file);  // so that a bad file is reported now
      url.tls = true;
    } else if (name == "tls" && core::equal_ignoring_case(value, "true")) {
      url.tls = true;
    } else {
      throw core::BadValue{"the options of a mysql URL are tls=true and ca=FILE; remove any other"};
    }
  }
  return url;
}

}  // namespace onceguard::receipts
