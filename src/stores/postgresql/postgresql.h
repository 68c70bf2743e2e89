#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "stores/blocking/driver.h"
#include "stores/store_url.h"

// All that the rest needs of this folder. A build without libpq has only this.
namespace onceguard::stores::postgresql {

extern const std::string_view store_schema_text;

// The URL as libpq takes it. Throws core::BadValue, also in a build without libpq.
std::string checked_url(std::string_view url);

std::unique_ptr<blocking::Driver> make_driver(const PostgresqlUrl& url);

}  // namespace onceguard::stores::postgresql
