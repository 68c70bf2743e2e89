#include <gmock/gmock.h>

#include "core/address.h"
#include "core/text.h"
#include "core/units.h"
#include "support/refusal_of.h"

namespace onceguard::core {
namespace {

using namespace std::literals;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::refusal_of;

template <class Value>
using Table = std::initializer_list<std::pair<std::string_view, Value>>;

TEST(Text, ChangesTheCaseOfAsciiLettersAlone) {
  EXPECT_EQ(lower("@AZ[É"), "@az[É");
  EXPECT_EQ(upper("`az{é"), "`AZ{é");
  EXPECT_TRUE(equal_ignoring_case("Content-Type", "content-TYPE"));
  EXPECT_FALSE(equal_ignoring_case("[", "{"));
  EXPECT_FALSE(equal_ignoring_case("a", "ab"));
  EXPECT_TRUE(starts_ignoring_case("HTTP://a", "http://"));
  EXPECT_FALSE(starts_ignoring_case("http", "http://"));
}

TEST(Text, TrimsBothEnds) {
  EXPECT_EQ(trim(" \t a b\r\n"), "a b");
  EXPECT_EQ(trim(" \r\n"), "");
  EXPECT_EQ(trim({}), "");
}

TEST(Text, TakesOnePieceAtATime) {
  std::string_view rest = "a,,b";
  for (const std::string_view piece : {"a", "", "b", ""}) EXPECT_EQ(take_until(rest, ','), piece);
  EXPECT_EQ(rest, "");
}

TEST(Text, ReadsUnsignedNumbersStrictly) {
  EXPECT_EQ(parse_unsigned("007"), 7U);
  EXPECT_EQ(parse_unsigned("fF", 16), 255U);
  EXPECT_EQ(parse_unsigned("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "-1", "+1", " 1", "1 ", "1.0", "0x1", "18446744073709551616"}) {
    EXPECT_FALSE(parse_unsigned(text)) << text;
  }
}

TEST(Text, DecodesEscapesOnce) {
  for (const auto& [text, decoded] :
       Table<std::string_view>{{"%41%2f%2F", "A//"}, {"%2541", "%41"}, {"%00%ff", "\0\xFF"sv}, {"a+b", "a+b"}}) {
    EXPECT_EQ(percent_decode(text).text, decoded);
    EXPECT_TRUE(percent_decode(text).well_formed) << text;
  }
  EXPECT_EQ(percent_decode("a+b%2B", true).text, "a b+");
}

TEST(Text, KeepsAPercentSignThatBeginsNoEscape) {
  for (const char* text : {"%", "100%", "%4", "%zz", "%-1", "%+1", "% 1"}) {
    EXPECT_EQ(percent_decode(text).text, text);
    EXPECT_FALSE(percent_decode(text).well_formed) << text;
  }
}

TEST(Text, WritesHexInLowerCase) { EXPECT_EQ(to_hex("\0\x0F\xA0\xFF"sv), "000fa0ff"); }

TEST(Durations, AreReadInEveryUnit) {
  for (const auto& [text, duration] : Table<Duration>{{"250ms", 250ms},
                                                      {"5s", 5s},
                                                      {"1m30s", 90s},
                                                      {"24h", 24h},
                                                      {"7d", 168h},
                                                      {"0s", 0s},
                                                      {"1.5h", 90min},
                                                      {"0.29s", 290ms},
                                                      {" 1M 30S ", 90s},
                                                      {"3650d", longest_duration}}) {
    EXPECT_EQ(parse_duration(text), duration) << text;
  }
}

TEST(Durations, AreRefusedWithAFix) {
  EXPECT_EQ(refusal_of(parse_duration, "5"), "5 has no unit; write 5s for seconds or 5ms for milliseconds");
  EXPECT_THAT(refusal_of(parse_duration, "3650d1s"), HasSubstr("write at most 3650d"));
  EXPECT_THAT(refusal_of(parse_duration, std::string(300, '9') + "d"), HasSubstr("write at most 3650d"));
  for (const char* text : {"", "s", "-5s", "+5s", "5x", "5sec", "1m30", "1e3s", "infs", "1,5s", "1.2.3s"}) {
    EXPECT_THAT(refusal_of(parse_duration, text), HasSubstr("write one like 250ms")) << text;
  }
}

TEST(Durations, ThatMustBePositiveAreAtLeastAMillisecond) {
  EXPECT_EQ(parse_positive_duration("1ms"), 1ms);
  for (const char* text : {"0s", "0.9ms"}) {
    EXPECT_THAT(refusal_of(parse_positive_duration, text), HasSubstr("write at least 1ms")) << text;
  }
}

TEST(Sizes, AreReadInEveryUnit) {
  for (const auto& [text, size] : Table<std::size_t>{{"1", 1},
                                                     {"512B", 512},
                                                     {"64KiB", 65'536},
                                                     {"16 mib", 16'777'216},
                                                     {"1.5KiB", 1536},
                                                     {"1024GiB", 1'099'511'627'776}}) {
    EXPECT_EQ(parse_size(text), size) << text;
  }
}

TEST(Sizes, AreRefusedWithAFix) {
  for (const char* text : {"", "KiB", "-1", "64KB", "16M", "1MiB1KiB", "1e3"}) {
    EXPECT_THAT(refusal_of(parse_size, text), HasSubstr("write one like 512B")) << text;
  }
  for (const char* text : {"0", "0MiB", "0.5B", "1025GiB"}) {
    EXPECT_THAT(refusal_of(parse_size, text), HasSubstr("write 1B to 1024GiB")) << text;
  }
}

TEST(Addresses, AreNamesOrIpAddressesWithAPort) {
  for (const auto& [text, spelled] : Table<std::string_view>{{"127.0.0.1:8080", "127.0.0.1:8080"},
                                                             {"0.0.0.0:1", "0.0.0.0:1"},
                                                             {"My_Shop-1.Example:65535", "my_shop-1.example:65535"},
                                                             {"[::FFFF:1.2.3.4]:81", "[::ffff:1.2.3.4]:81"},
                                                             {"shop", "shop:80"},
                                                             {"[::]", "[::]:80"}}) {
    EXPECT_EQ(to_string(parse_address(text, 80)), spelled);
  }
  EXPECT_EQ(parse_address("[::1]:80").host, "::1");
}

TEST(Addresses, NeedAHost) {
  for (const char* text : {"", ":80", "3000", "127.0.0.1.8080", "256.0.0.1:80", "::1", "[::1", "[]:80", "[:]:80",
                           "[abc]:80", "[1.2.3.4]:80", "a b:80", "a/b:80"}) {
    EXPECT_THAT(refusal_of(parse_address, text, std::uint16_t{80}), HasSubstr("the host is not")) << text;
  }
}

TEST(Addresses, NeedAPort) {
  for (const char* text : {"shop", "shop:", "shop:0", "shop:65536", "shop:http", "shop:80:80", "[::1]80"}) {
    EXPECT_THAT(refusal_of(parse_address, text, std::nullopt), HasSubstr("the port is not")) << text;
  }
}

TEST(Addresses, AreNotRepeatedInARefusal) {
  for (const char* text : {"user:hunter2", "hunter2!:80"}) {
    EXPECT_THAT(refusal_of(parse_address, text, std::nullopt), AllOf(HasSubstr("HOST:PORT"), Not(HasSubstr("hunter"))));
  }
}

}  // namespace
}  // namespace onceguard::core
