#include "http/body/content_encoding.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>
#include <new>

#include "core/bytes.h"
#include "core/units.h"

namespace onceguard::http {
namespace {

// zlib takes the format as an offset on the window size.
int window_bits(std::string_view body, ContentEncoding encoding) {
  if (encoding == ContentEncoding::gzip) return MAX_WBITS + 16;
  // Some clients, .NET among them, send `deflate` without the header of RFC 1950.
  const std::uint64_t header = core::from_big_endian(body.substr(0, 2));
  const bool has_header = (header & 0x0F00U) == 0x0800U && header % 31 == 0;
  return has_header ? MAX_WBITS : -MAX_WBITS;
}

}  // namespace

ContentEncoding content_encoding(const Headers& headers) {
  ContentEncoding encoding = ContentEncoding::identity;
  for (const Header& header : headers) {
    for (std::string_view rest = header.is("Content-Encoding") ? header.value : ""; !rest.empty();) {
      const std::string name = core::lower(core::trim(core::take_until(rest, ',')));
      if (name.empty() || name == "identity") continue;
      const bool is_gzip = name == "gzip" || name == "x-gzip";
      if (encoding != ContentEncoding::identity || (!is_gzip && name != "deflate")) return ContentEncoding::unsupported;
      encoding = is_gzip ? ContentEncoding::gzip : ContentEncoding::deflate;
    }
  }
  return encoding;
}

Inflated inflate_body(std::string_view body, ContentEncoding encoding, std::size_t limit) {
  if (encoding != ContentEncoding::gzip && encoding != ContentEncoding::deflate) return {};
  z_stream stream{};
  if (inflateInit2(&stream, window_bits(body, encoding)) != Z_OK) throw std::bad_alloc{};
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup{&stream, inflateEnd};
  stream.next_in = reinterpret_cast<const Bytef*>(body.data());
  stream.avail_in = static_cast<uInt>(body.size());

  std::string bytes;
  std::array<char, 16 * core::kib> buffer{};
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR) throw std::bad_alloc{};
    if (result != Z_OK && result != Z_STREAM_END) return {};

    const std::size_t size = buffer.size() - stream.avail_out;
    if (bytes.size() + size > limit) return {.status = Inflated::Status::too_large};
    bytes.append(buffer.data(), size);
    if (result == Z_OK) continue;
    if (stream.avail_in == 0) return {.status = Inflated::Status::ok, .bytes = std::move(bytes)};
    // Only gzip may have several members, one after the other.
    if (encoding != ContentEncoding::gzip) return {};
    inflateReset(&stream);
  }
}

}  // namespace onceguard::http
