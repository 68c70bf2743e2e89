// XML fields, multipart subtypes, and bodies that cannot be searched.
#include <gmock/gmock.h>

#include "http/body/xml.h"
#include "http/requests.h"
#include "support/refusal_of.h"

namespace onceguard::http {
namespace {

using ::testing::HasSubstr;

std::string key_for(std::string_view part, std::string_view body, std::string_view header = "") {
  return key_of(guard_on(part), post("/orders/1", {header}, body));
}

TEST(XmlParts, AreTheTextOfAnElementHoweverItIsWritten) {
  for (const char* body :
       {"<r><a><b>x&amp;1</b></a></r>",
        "\xEF\xBB\xBF<r>\r\n <a>\r\n  <b>\r\n   <![CDATA[x&1]]>\r\n  </b>\r\n </a>\r\n</r>",
        "\n<?xml version='1.0' encoding='GBK'?><r><n>\xB2\xE8</n><a><b>x&#38;<!-- c -->1</b></a></r>",
        "<s:r xmlns:s='u'><s:a><s:b k='v'>x&amp;1</s:b></s:a></s:r>",
        "<!DOCTYPE r SYSTEM 'r.dtd'><r><b>no</b><a><c><b>no</b></c><b>x&amp;1</b></a><a><b>x&amp;1</b></a></r>"}) {
    const FieldValue found = find_in_xml(body, {"a", "b"});
    EXPECT_EQ(found.text, "x&1") << body;
    EXPECT_FALSE(found.conflicts) << body;
  }
}

TEST(XmlParts, AreMissingOrInvalidWhereTheyHaveNoOneValue) {
  for (const char* body : {"", "<id>1</id>", "<r><id/></r>", "<r><id>1</id>", "<r><id>&x;</id></r>", "{}"}) {
    EXPECT_EQ(key_for("xml.id", body), "key_missing") << body;
  }
  for (const std::string& body : std::initializer_list<std::string>{
           "<r><id>1</id><id>2</id></r>", "<!DOCTYPE r [<!ENTITY x '1'>]><r><id>&x;</id></r>",
           "<!DOCTYPE r SYSTEM 'r.dtd'><r><id>1&x;</id></r>", "<r><id>1</id>" + repeated("<a>", 300)}) {
    EXPECT_EQ(key_for("xml.id", body), "key_invalid") << body;
  }
  for (const char* part : {"xml.*.id", "xml.a/b", "xml.a..b", "xml.a.@id"}) {
    EXPECT_THAT(testing::refusal_of(parse_part, part), HasSubstr("like xml.order.id"));
  }
}

TEST(JsonParts, InABodyThatIsTooDeepAreInvalidAndSaySo) {
  const std::string body = R"({"id": 1, "a": )" + repeated("[", 300) + repeated("]", 300) + "}";
  const auto problem = identity_of(guard_on("json.id"), post("/orders/1", {}, body)).problem;
  ASSERT_TRUE(problem);
  EXPECT_EQ(problem->outcome, Outcome::key_invalid);
  EXPECT_THAT(problem->detail, HasSubstr("nested deeper than 256"));
  EXPECT_EQ(key_for("json.id|none", body), key_for("none", ""));
}

TEST(LowerParts, EncloseOneAlternativeOrSeveral) {
  for (const char* part : {"lower(header.K)", "LOWER( header.A | header.K )", "header.A|lower(header.K)|none"}) {
    EXPECT_EQ(key_for(part, "", "K: AB"), key_for("header.K", "", "K: ab")) << part;
  }
  EXPECT_NE(key_for("lower(header.A)|header.K", "", "K: AB"), key_for("header.K", "", "K: ab"));
  EXPECT_THAT(testing::refusal_of(parse_part, "lower(header.K"), HasSubstr("lacks the ')'"));
  EXPECT_THAT(testing::refusal_of(parse_part, "lower(body)"), HasSubstr("name one of its fields"));
}

TEST(MultipartBodies, OfAnySubtypeIgnoreTheirBoundaryButNotTheirOrder) {
  const auto key = [](const std::string& subtype, const std::string& boundary, const Texts& parts) {
    std::string body;
    for (const std::string_view part : parts) body.append("--" + boundary + "\r\n").append(part) += "\r\n";
    return key_for("body", body + "--" + boundary + "--",
                   "Content-Type: multipart/" + subtype + "; boundary=" + boundary);
  };
  const std::string_view a = "Content-ID: <a>\r\n\r\n1";
  const std::string_view b = "\r\n2";
  for (const char* subtype : {"mixed", "related; type=\"text/xml\""}) {
    EXPECT_EQ(key(subtype, "B", {a, b}), key(subtype, "other", {a, b}));
    EXPECT_NE(key(subtype, "B", {a, b}), key(subtype, "B", {b, a}));
    EXPECT_NE(key(subtype, "B", {a, b}), key(subtype, "B", {a, "\r\n3"}));
  }
  const std::string empty = "Content-Disposition: form-data; name=a\r\n";
  EXPECT_EQ(key("form-data", "B", {empty}), key("form-data", "other", {empty + "\r\n"}));
  EXPECT_EQ(key("form-data; ", "B", {empty + "\r\nx"}), key("form-data", "other", {empty + "\r\nx"}));
}

}  // namespace
}  // namespace onceguard::http
