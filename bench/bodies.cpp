// Canonicalising each kind and shape of body, at 1.6 MiB and at 16 MiB.

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <malloc.h>

#include <fstream>

#include "http/body/body.h"

namespace onceguard::http {
namespace {

// `item` is repeated to fill the size. Its {} is a number that is never the same, and in no order.
struct Shape {
  const char* type;
  std::string start;
  std::string item;
  std::string end;
};

double status_in_bytes(std::string_view field) {
  std::ifstream status{"/proc/self/status"};
  std::string word;
  while (status >> word && word != field) continue;
  status >> word;
  return std::stod(word) * 1024;
}

void canonicalise(benchmark::State& state, const Shape& shape) {
  Request request{.body = shape.start};
  request.headers.add("Content-Type", shape.type);
  for (std::uint32_t i = 0; std::ssize(request.body) < state.range(); ++i)
    request.body += fmt::format(fmt::runtime(shape.item), i * 2654435761U);
  request.body += shape.end;

  malloc_trim(0);
  std::ofstream{"/proc/self/clear_refs"} << "5";  // starts the peak again from now
  const double before = status_in_bytes("VmRSS:");
  const bool is_bytes = std::string_view{shape.type} == "text/plain";
  for ([[maybe_unused]] auto turn : state) {
    if (Body{request, request.body.size()}.value({}).starts_with('b') != is_bytes)
      state.SkipWithError("the body did not parse");
  }
  state.counters["peak_over_size"] = 1 + (status_in_bytes("VmHWM:") - before) / static_cast<double>(state.range());
}

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1'677'722)->Arg(16'777'216)->Unit(benchmark::kMillisecond);
}

constexpr const char* json = "application/json";
constexpr const char* form = "application/x-www-form-urlencoded";
constexpr const char* multipart = "multipart/form-data; boundary=b";

std::string repeated(std::string_view text) {
  std::string all;
  for (int depth = 0; depth < 250; ++depth) all += text;
  return all;
}

std::string part_head(std::string_view name) {
  return fmt::format("--b\r\nContent-Disposition: form-data; name={}\r\n\r\n", name);
}

BENCHMARK_CAPTURE(canonicalise, json_numbers, {json, "[", "1,", "1]"})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, json_records, {json, "[", R"({{"id":{},"name":"tea\u00e9","tags":[1.5,null]}},)", "1]"})
    ->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, json_members, {json, "{", R"("{:x}":0,)", R"("":0})"})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, json_one_name, {json, "{", R"("":0,)", R"("":0})"})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, json_string, {json, "\"", R"(text\n)", "\""})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, json_digits, {json, "0.", "{}", "1"})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, json_deep, {json, repeated(R"({"b":0,"a":)") + "\"", "text", "\"" + repeated("}")})
    ->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, json_nests, {json, "[", repeated("[") + repeated("]") + ",", "1]"})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, form_fields, {form, "", "{:x}=%20&", ""})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, form_flags, {form, "", "b&a&", ""})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, multipart_fields, {multipart, "", part_head("{}") + "x\r\n", "--b--"})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, multipart_file, {multipart, part_head("file"), "\r\n--", "\r\n--b--"})->Apply(sizes);
BENCHMARK_CAPTURE(canonicalise, bytes, {"text/plain", "", "{}", ""})->Apply(sizes);

}  // namespace
}  // namespace onceguard::http
