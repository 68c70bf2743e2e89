#include "config/parse_yaml.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>

namespace onceguard::config {
namespace {

using YAML::anchor_t;
using YAML::Mark;
using Style = YAML::EmitterStyle::value;
using Text = const std::string&;

// Finds two syntax errors that YAML::LoadAll() does not report.
class SyntaxCheck final : public YAML::EventHandler {
 public:
  static void check(const std::string& yaml) {
    // A stray comma makes yaml-cpp find empty documents for ever.
    constexpr int most_documents = 16;
    SyntaxCheck check;
    std::istringstream text{yaml};
    YAML::Parser parser{text};
    for (int documents = 0; parser.HandleNextDocument(check); ++documents) {
      if (documents == most_documents) throw YAML::Exception{check.document_, "there is a stray ',' or '---'"};
    }

    // It also lets a quote run to the end of the file, if that is the start of a line.
    if (!yaml.ends_with('\n') || yaml.find('\0') != std::string::npos) return;
    try {
      std::ignore = YAML::Load(yaml + '#');
    } catch (const YAML::Exception&) {
      throw YAML::Exception{check.last_scalar_, "a quote is not closed"};
    }
  }

 private:
  void OnDocumentStart(const Mark& mark) override { document_ = mark; }
  void OnScalar(const Mark& mark, Text /*tag*/, anchor_t /*anchor*/, Text /*value*/) override { last_scalar_ = mark; }
  void OnDocumentEnd() override {}
  void OnNull(const Mark& /*mark*/, anchor_t /*anchor*/) override {}
  void OnAlias(const Mark& /*mark*/, anchor_t /*anchor*/) override {}
  void OnSequenceStart(const Mark& /*mark*/, Text /*tag*/, anchor_t /*anchor*/, Style /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const Mark& /*mark*/, Text /*tag*/, anchor_t /*anchor*/, Style /*style*/) override {}
  void OnMapEnd() override {}

  Mark document_;
  Mark last_scalar_;
};

// Text that is pasted from a web page often has no-break spaces, which look like ordinary ones.
void report_no_break_spaces(std::string_view yaml, Diagnostics& diagnostics) {
  const std::size_t at = yaml.find("\xC2\xA0");
  if (at == std::string_view::npos) return;
  const auto line = static_cast<int>(std::ranges::count(yaml.substr(0, at), '\n')) + 1;
  diagnostics.add(line, "", "this line has a no-break space; type a plain one");
}

}  // namespace

YAML::Node parse_yaml(std::string yaml, Diagnostics& diagnostics) {
  if (yaml.find('\n') == std::string::npos) std::ranges::replace(yaml, '\r', '\n');  // yaml-cpp lacks this line break
  try {
    SyntaxCheck::check(yaml);
    std::vector<YAML::Node> documents = YAML::LoadAll(yaml);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() == 1) return documents.front();
    if (documents.empty()) {
      diagnostics.add(1, "", "the file is empty; it needs upstream, store and guards");
    } else {
      diagnostics.add(documents[1].Mark().line + 1, "", "a second YAML document begins here; remove the --- above it");
    }
  } catch (const YAML::Exception& error) {
    report_no_break_spaces(yaml, diagnostics);
    diagnostics.add(error.mark.line + 1, "",
                    fmt::format("this is not YAML ({}); indent with spaces, and put quotes around a value that has "
                                "{{, [ or ': ' in it, or begins with *",
                                error.msg));
  }
  diagnostics.throw_if_any();
  return {};
}

}  // namespace onceguard::config
