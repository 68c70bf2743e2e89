#pragma once

#include <string>
#include <string_view>

// JSON that is safe to print on a terminal, whatever a user has sent.
namespace onceguard::http {

// Appends `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& out, std::string_view text);

// Appends `,"name":"text"`, unless the text is empty.
void append_json_member(std::string& out, std::string_view name, std::string_view text);

// The same JSON, with escapes for the characters that JSON allows and a terminal would obey or reorder its line for.
std::string with_controls_escaped(std::string_view json);

// At most `size` bytes, without a part of a character at the end.
std::string_view cut_text(std::string_view text, std::size_t size);

}  // namespace onceguard::http
