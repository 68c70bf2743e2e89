#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// Pieces of a server's URL. Each throws core::BadValue, whose message never repeats a password.
namespace onceguard::stores {

using UrlOptions = std::map<std::string, std::string>;

std::string decode_url_part(std::string_view text);

// The names are in lower case.
UrlOptions parse_url_options(std::string_view query);

// Takes `USER:PASSWORD@` from the start of `rest`, and returns it without the '@', still encoded.
std::optional<std::string_view> take_credentials(std::string_view& rest);

}  // namespace onceguard::stores
