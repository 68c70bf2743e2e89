#pragma once

#include <string>
#include <string_view>

namespace onceguard::gateway {

// Respells a reply's head that a strict parser refuses, and that clients accept. The work behind it is done, so
// refusing it would leave a key unknown. It repairs bare line feeds, spacing and control characters, and drops lines
// that are not headers. It never settles a conflict about where the body ends.
std::string repair_reply_head(std::string_view head);

}  // namespace onceguard::gateway
