#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "http/requests.h"

// Each test draws many small meanings, so that near neighbours meet, and spells each in random ways.
namespace onceguard::http {
namespace {

using namespace std::literals;

constexpr int rounds = 1500;

struct Spelling {
  std::string meaning;  // equal for two requests exactly if they mean the same
  std::string text;
};

struct Member {
  std::string name;
  Spelling spelling;
};

// The meaning follows from one seed and the spelling from another.
class Speller {
 public:
  Speller(unsigned meaning_seed, unsigned spelling_seed) : meaning_{meaning_seed}, spelling_{spelling_seed} {}

  Spelling json(int depth = 0) {
    switch (mean(depth < 3 ? 6 : 3)) {
      case 0: return json_number();
      case 1: return json_string(text());
      case 2: {
        const std::string word = std::array{"null", "true", "false"}.at(mean(3));
        return {word, word};
      }
      case 3: return json_array(depth);
      default: return json_object(depth);
    }
  }

  Spelling form() {
    std::vector<Member> members(1 + mean(3));
    for (auto& [name, spelling] : members) {
      name = text();
      const std::string value = text();
      spelling.meaning = core::to_hex(value);
      spelling.text = url_encoded(name) + '=';
      spelling.text += url_encoded(value);
    }
    return joined(members, spell(2) == 0 ? "&" : "&&");
  }

  Spelling multipart(const std::string& boundary) {
    std::vector<Member> members(1 + mean(3));
    for (auto& [name, spelling] : members) {
      name = std::array{"a", "b", "ab"}.at(mean(3));
      const std::string file = std::array{"", "; filename=\"\"", "; filename=\"a\""}.at(mean(3));
      const std::string content = text();
      const std::string named = fmt::format("; name={0}{1}{0}", spell(2) == 0 ? "\"" : "", name);
      const std::string parameters = spell(2) == 0 ? named + file : file + named;
      spelling = {file + ':' + core::to_hex(content),
                  fmt::format("--{}\r\n{}: form-data{}\r\n\r\n{}\r\n", boundary,
                              spell(2) == 0 ? "Content-Disposition" : "content-disposition", parameters, content)};
    }
    Spelling body = joined(members, "");
    body.text += "--" + boundary + (spell(2) == 0 ? "--" : "--\r\n");
    return body;
  }

 private:
  std::size_t mean(std::size_t choices) { return meaning_() % choices; }
  std::size_t spell(std::size_t choices) { return spelling_() % choices; }
  std::string space() { return std::array{"", "", " ", "\r\n\t"}.at(spell(4)); }

  // Now and then long enough that its container becomes a digest.
  std::string text() {
    constexpr std::array pieces{"a"sv, "1"sv, " "sv, "&"sv, "="sv, "+"sv, "%"sv, R"(")"sv, R"(\)"sv, "\r\n"sv, "\0"sv};
    std::string text(mean(20) == 0 ? 250 + mean(8) : 0, 'a');
    for (std::size_t left = mean(3); left > 0; --left) text += pieces.at(mean(pieces.size()));
    return text;
  }

  std::string url_encoded(std::string_view text) {
    std::string encoded;
    for (const char c : text) {
      const std::string hex = core::to_hex({&c, 1});
      if ("a1 "sv.find(c) != std::string_view::npos && spell(3) > 0) {
        encoded += c == ' ' ? '+' : c;
      } else {
        encoded += '%' + (spell(2) == 0 ? hex : core::upper(hex));
      }
    }
    return encoded;
  }

  Spelling json_string(std::string_view text) {
    std::string spelled = "\"";
    for (const char c : text) {
      if (c < ' ' || spell(3) == 0) {
        spelled += "\\u00" + core::to_hex({&c, 1});
      } else {
        spelled.append(c == '"' || c == '\\' ? "\\" : "") += c;
      }
    }
    return {'s' + core::to_hex(text), spelled + '"'};
  }

  Spelling json_number() {
    const std::string sign = mean(2) == 0 ? "-" : "";
    std::string digits = std::array{"1", "11", "101", "9007199254740992", "9007199254740993"}.at(mean(5));
    const int exponent = static_cast<int>(mean(3)) - 1;
    const std::string meaning = fmt::format("{}{}e{}", sign, digits, exponent);

    const std::size_t zeros = spell(25);
    digits.append(zeros, '0');
    const std::size_t decimals = spell(digits.size() + 3);
    if (decimals >= digits.size()) digits.insert(0, decimals - digits.size() + 1, '0');
    if (decimals > 0) digits.insert(digits.size() - decimals, ".");
    const int power = exponent - static_cast<int>(zeros) + static_cast<int>(decimals);
    if (power == 0) return {meaning, sign + digits};
    return {meaning, sign + digits + (spell(2) == 0 ? fmt::format("e{}", power) : fmt::format("E{:+04}", power))};
  }

  Spelling json_array(int depth) {
    std::vector<Member> elements(mean(4));
    for (Member& element : elements) element.spelling = json(depth + 1);
    const Spelling all = joined(elements, space() + ',');
    return {'[' + all.meaning + ']', '[' + all.text + space() + ']'};
  }

  Spelling json_object(int depth) {
    std::vector<Member> members(mean(4));
    for (auto& [name, spelling] : members) {
      name = text();
      spelling = json(depth + 1);
      spelling.text = json_string(name).text + ':' + spelling.text;
    }
    const Spelling all = joined(members, ',' + space());
    return {'{' + all.meaning + '}', '{' + space() + all.text + '}'};
  }

  // Mixes different names in the text. Members of one name keep their order.
  Spelling joined(std::vector<Member> members, const std::string& separator) {
    Spelling all;
    std::multimap<std::string, std::string> by_name;
    for (const auto& [name, spelling] : members) by_name.emplace(name, spelling.meaning);
    for (const auto& [name, meaning] : by_name) all.meaning += core::to_hex(name) + '=' + meaning + ',';
    while (!members.empty()) {
      const auto next = std::ranges::find(members, members[spell(members.size())].name, &Member::name);
      all.text += next->spelling.text + (members.size() > 1 ? separator : "");
      members.erase(next);
    }
    return all;
  }

  std::mt19937 meaning_;
  std::mt19937 spelling_;
};

struct SampleRequest {
  std::string meaning;
  Request request;
};

void expect_one_key_for_each_meaning(std::string_view part,
                                     const std::function<SampleRequest(Speller&, unsigned)>& draw) {
  const Guard guard = guard_on(part);
  std::map<std::string, std::string> key_by_meaning;
  std::map<std::string, std::string> meaning_by_key;
  for (unsigned round = 0; round < rounds; ++round) {
    Speller speller{round / 3, rounds + round};
    const auto [meaning, request] = draw(speller, round);
    const std::string key = key_of(guard, request);
    SCOPED_TRACE(::testing::PrintToString(request.target + ' ' + request.body));
    ASSERT_EQ(key_by_meaning.emplace(meaning, key).first->second, key) << "a respelling changed the key";
    ASSERT_EQ(meaning_by_key.emplace(key, meaning).first->second, meaning) << "two requests became one";
  }
  EXPECT_GT(key_by_meaning.size(), rounds / 10U);
}

TEST(Respelling, Json) {
  expect_one_key_for_each_meaning("body", [](Speller& speller, unsigned /*round*/) {
    const Spelling body = speller.json();
    return SampleRequest{body.meaning, post("/orders/1", {"Content-Type: application/json"}, body.text)};
  });
}

TEST(Respelling, Query) {
  expect_one_key_for_each_meaning("query", [](Speller& speller, unsigned /*round*/) {
    const Spelling query = speller.form();
    return SampleRequest{query.meaning, post("/orders/1?" + query.text)};
  });
}

TEST(Respelling, UrlEncoded) {
  expect_one_key_for_each_meaning("body", [](Speller& speller, unsigned /*round*/) {
    const Spelling body = speller.form();
    return SampleRequest{body.meaning,
                         post("/orders/1", {"Content-Type: application/x-www-form-urlencoded"}, body.text)};
  });
}

TEST(Respelling, Multipart) {
  expect_one_key_for_each_meaning("body", [](Speller& speller, unsigned round) {
    const std::string boundary = std::string(round % 5, '-') + std::to_string(round);
    const std::string type =
        fmt::format("Content-Type: multipart/form-data; boundary={0}{1}{0}", round % 2 == 0 ? "\"" : "", boundary);
    const Spelling body = speller.multipart(boundary);
    return SampleRequest{body.meaning, post("/orders/1", {type}, body.text)};
  });
}

}  // namespace
}  // namespace onceguard::http
