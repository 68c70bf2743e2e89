#include <gtest/gtest.h>

#include <map>

#include "http/requests.h"

namespace onceguard::http {
namespace {

// The spellings in one group are one request, and no two groups are.
using Groups = std::vector<std::vector<std::string>>;

constexpr std::string_view json = "Content-Type: application/json";

void expect_groups(const Groups& groups, const Guard& guard, const std::function<Request(const std::string&)>& send) {
  std::map<std::string, std::string> first_by_key;
  for (const auto& group : groups) {
    const std::string key = key_of(guard, send(group.front()));
    for (const std::string& text : group) EXPECT_EQ(key_of(guard, send(text)), key) << text << " and " << group.front();
    const auto [other, is_new] = first_by_key.emplace(key, group.front());
    EXPECT_TRUE(is_new) << group.front() << " is taken for " << other->second;
  }
}

void expect_bodies(std::string_view type, const Groups& groups, const Texts& ignored = {}) {
  expect_groups(groups, guard_on("body", ignored),
                [&](const std::string& body) { return post("/orders/1", {type}, body); });
}

void expect_queries(const Groups& groups, const Texts& ignored = {}) {
  expect_groups(groups, guard_on("query", ignored), [](const std::string& text) { return post("/orders/1?" + text); });
}

std::string field(const std::string& parameters, const std::string& content) {
  return "--B\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + content + "\r\n";
}

TEST(JsonBodies, IgnoreOrderSpaceAndEscapes) {
  expect_bodies(json, {{R"({"a":1,"b":"é/"})", "\xEF\xBB\xBF { \"b\" : \"\\u00E9\\/\",\r\n\t\"\\u0061\":1 }\n"},
                       {R"({"a":1,"b":"e\u0301/"})"},
                       {R"({"a":"é/","b":1})"},
                       {R"("😀")", R"("\ud83d\uDE00")"},
                       {"[1,2]"},
                       {"[2,1]"},
                       {"[[1],2]"},
                       {"[[1,2]]"},
                       {"[12]"},
                       {R"(["a",1])"},
                       {R"({"a":1})"},
                       {R"({"a":"1"})"},
                       {R"({"a\u0000":1})"},
                       {R"({"a":null})"},
                       {"{}", "{ }"},
                       {"[]"},
                       {"null"},
                       {"true"},
                       {R"("true")"},
                       {R"("")"},
                       {""}});
}

TEST(JsonBodies, CompareNumbersExactly) {
  const std::string zeros(400, '0');
  expect_bodies(json, {{"100", "1e2", "1E+2", "100.00", "0.1e3", "1000e-1", "1e000000000000000000000002"},
                       {"-100", "-1e2"},
                       {"0.01", "1e-2"},
                       {"0", "-0", "0.0", "0e9"},
                       {"9007199254740992"},
                       {"9007199254740993"},
                       {"18446744073709551616"},
                       {"18446744073709551617"},
                       {"0.1"},
                       {"0.10000000000000000001"},
                       {"1e400", "1" + zeros},
                       {"1e401"},
                       {"1e-401", "0." + zeros + "1"},
                       {"1e999999999", "10e999999998"},
                       {"1e4294967298"},
                       {"1e18446744073709551618"}});
}

TEST(JsonBodies, KeepEveryValueOfARepeatedMemberInOrder) {
  expect_bodies(json, {{R"({"a":1,"a":2,"b":0})", R"({"a":1,"b":0,"a":2})"},
                       {R"({"a":2,"a":1,"b":0})"},
                       {R"({"a":1,"b":0})"},
                       {R"({"a":2,"b":0})"},
                       {R"({"a":[1,2],"b":0})"}});
}

TEST(JsonBodies, OrderNamesThatShareAHash) {
  expect_bodies(json, {{R"({"romkmy":1,"wsmbfj":2,"romkmy":3})", R"({"wsmbfj":2,"romkmy":1,"romkmy":3})"},
                       {R"({"wsmbfj":2,"romkmy":3,"romkmy":1})"}});
}

TEST(JsonBodies, ThatDoNotParseCompareAsBytes) {
  for (const std::string body : {"{\"a\":1,}", "{'a':1}", "[1]x", "[1][2]", "01", "1.", "NaN", "/**/1", "\"\xFF\"",
                                 "\"\xC0\xAF\"", R"("\ud83d")", " "}) {
    expect_bodies(json, {{body}, {body + ' '}});
  }
  expect_bodies(json, {{"\"\xFE\""}, {"\"\xFF\""}, {R"("\ufffd")"}, {R"("\ud83d")"}, {R"("\ud83e")"}});
}

TEST(JsonBodies, DeeperThan256CompareAsBytes) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  expect_bodies(json, {{nested(255)}, {nested(256), nested(256) + ' '}, {nested(257)}, {nested(257) + ' '}});
}

TEST(JsonBodies, LeaveOutIgnoredFields) {
  expect_bodies(json,
                {{R"({"a":1})", R"({"ts":1,"a":1})", R"({"a":1,"ts":{"a":[2,{}]},"ts":3})"},
                 {R"({"a":2,"ts":1})"},
                 {R"({"a":{"ts":1}})"},
                 {R"({"a":{"ts":2}})"},
                 {R"({"m":{"id":1,"n":1}})", R"({"m":{"n":1,"id":[2]}})"},
                 {R"({"m":{"id":1,"n":2}})"},
                 {R"({"l":[1,2,3]})", R"({"l":[1,[[9]],3]})"},
                 {R"({"l":[1,3]})"},
                 {R"({"l":[1,2,4]})"},
                 {R"({"l":[1]})"}},
                {"json.ts", "json.m.id", "json.l.1", "form.a", "query.a"});
}

TEST(FormsAndQueries, IgnoreEncodingAndTheOrderOfDifferentNames) {
  const Groups groups{{"a=x+y&b=2", "b=%32&%61=x%20y", "&a=x+y&&b=2&"},
                      {"a=x%2By&b=2"},
                      {"a=x+y%26b%3D2"},
                      {"a=1&a=2&b=0", "a=1&b=0&a=2"},
                      {"a=2&a=1&b=0"},
                      {"a=1"},
                      {"a=1&a=1"},
                      {"A=1"},
                      {"a=1.0"},
                      {"a%3D1"},
                      {"a="},
                      {"a"},
                      {"a=%FE", "a=%fe", "a=\xFE"},
                      {"a=%FF"},
                      {"a=%zz"},
                      {"a=%25zz"},
                      {"a=#1&b=5"},
                      {"a=#1&b=6"},
                      {""}};
  expect_bodies(form, groups);
  expect_queries(groups);
}

TEST(FormsAndQueries, LeaveOutIgnoredFields) {
  const Groups groups{{"a=1", "ts=1&a=1", "a=1&%74s=2&ts=3%"}, {"a=2&ts=1"}, {"a=1&TS=1"}};
  expect_bodies(form, groups, {"form.ts", "query.a"});
  expect_queries(groups, {"query.ts", "form.a"});
}

TEST(MultipartBodies, CountNamesFileNamesAndEveryByte) {
  const std::string a = field("name=\"a\"", "1");
  const std::string b = field("name=\"b\"", "2");
  const std::string end = "--B--\r\n";
  expect_bodies(multipart, {{a + b + end, b + a + "--B--", "A preamble.\r\n" + a + b + end, "\r\n" + a + b + end,
                             "--B \r\ncontent-disposition:Form-Data;NAME=a\r\n\r\n1\r\n" + b + end},
                            {a + end},
                            {a + a + end},
                            {a + field("name=a", "2") + end},
                            {field("name=a", "2") + a + end},
                            {field("name=A", "1") + end},
                            {field("name=a", "1\r\n") + end},
                            {field("name=a", "1 --B") + end},
                            {field("name=a; filename=\"\"", "1") + end},
                            {field("name=a; filename=\"x;y\"", "1") + end, field("filename=\"x;y\";name=a", "1") + end},
                            {field(R"(name=a; filename="x\y")", "1") + end},
                            {field(R"(name=a; filename="xy")", "1") + end},
                            {field("name=a\r\nContent-Type: text/csv", "1") + end},
                            {field("name=a; content-type:=text/csv", "1") + end},
                            {end}});
}

TEST(MultipartBodies, ThatServersMayReadInTwoWaysCompareAsBytes) {
  const std::string a = field("name=a", "1");
  const auto bodies_with = [&](const std::string& amount) {
    const std::string hidden = field("name=amount", amount);
    return Groups{{a + "--B--\r\n" + hidden + "--B--"},
                  {"x" + hidden + a + "--B--"},
                  {"\n" + hidden + a + "--B--"},
                  {a + hidden},
                  {field("name=a; name=" + amount, "1") + "--B--"},
                  {field("name=a\r\nContent-Disposition: form-data; name=" + amount, "1") + "--B--"}};
  };
  Groups groups = bodies_with("5");
  for (const auto& group : bodies_with("6")) groups.push_back(group);
  groups.push_back({a + "--B--"});
  expect_bodies(multipart, groups);
}

TEST(MultipartBodies, LeaveOutIgnoredFields) {
  const std::string a = field("name=a", "1") + "--B--";
  expect_bodies(multipart, {{a, field("name=ts", "1") + a}, {field("name=t", "1") + a}}, {"form.ts"});
}

TEST(Bodies, AreReadAsTheirContentTypeSays) {
  const Guard guard = guard_on("body");
  const auto is_json = [&](const Texts& headers) {
    return key_of(guard, post("/orders/1", headers, "[1]")) == key_of(guard, post("/orders/1", headers, "[ 1 ]"));
  };
  EXPECT_TRUE(is_json({"content-type: Application/JSON ; charset=utf-8"}));
  EXPECT_TRUE(is_json({"Content-Type: application/vnd.api+json"}));
  EXPECT_TRUE(is_json({json, json}));
  EXPECT_FALSE(is_json({}));
  EXPECT_FALSE(is_json({"Content-Type: application/json-seq"}));
  EXPECT_FALSE(is_json({json, "Content-Type: text/plain"}));
  EXPECT_NE(key_of(guard, post("/orders/1", {json}, R"({"a":"1"})")), key_of(guard, post("/orders/1", {form}, "a=1")));
}

}  // namespace
}  // namespace onceguard::http
