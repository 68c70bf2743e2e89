#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"
#include "receipts/dialect.h"

namespace onceguard::cli {
namespace {

constexpr int bad_input = 2;

CLI::Option* add_file(CLI::App& command, ConfigSource& source) {
  return command.add_option("-c,--config", source.file, "The configuration file")->type_name("FILE");
}

void add_serve(CLI::App& app, ConfigSource& source) {
  CLI::App& command = *app.add_subcommand("serve", "Run the gateway");
  add_file(command, source);
  command.add_option("--listen", source.overrides.listen, "Where to listen, in place of the file's")
      ->type_name("HOST:PORT");
  command.add_option("--upstream", source.overrides.upstream, "The service to guard, in place of the file's")
      ->type_name("URL");
  command.add_option("--store", source.overrides.store, "Where keys are kept, in place of the file's")
      ->type_name("URL");
  command.footer(
      "With no file it uses the one that `onceguard init` prints. SIGHUP reloads; SIGTERM lets running work finish.\n\n"
      "Examples:\n  onceguard serve --upstream http://127.0.0.1:3000\n  onceguard serve -c onceguard.yaml --store "
      "sqlite:keys.db");
  command.callback([&] { serve(source); });
}

void add_init(CLI::App& app) {
  app.add_subcommand("init", "Print a starter file")
      ->footer("Example:\n  onceguard init > onceguard.yaml")
      ->callback([] { std::cout << starter_text; });
}

void add_check(CLI::App& app, ConfigSource& source) {
  CLI::App& command = *app.add_subcommand("check", "Validate a file, without using the network");
  add_file(command, source)->required();
  command.footer("It exits 0, or 2 with every mistake.\n\nExample:\n  onceguard check -c onceguard.yaml");
  command.callback([&] { check(source); });
}

void add_explain(CLI::App& app, ConfigSource& source, SampleRequest& sample) {
  CLI::App& command = *app.add_subcommand("explain", "Show which guards match a request, and its keys");
  add_file(command, source)->required();
  command.add_option("-X,--request", sample.method, "GET by default, or POST with -d")->type_name("METHOD");
  command.add_option("-H,--header", sample.headers, "Once for each header")
      ->type_name("'NAME: VALUE'")
      ->allow_extra_args(false);
  command.add_option("-d,--data", sample.data, "The body, or @FILE")->type_name("BODY");
  command.add_option("TARGET", sample.target, "A path with its query, or a URL")->required();
  command.footer("Example:\n  onceguard explain -c onceguard.yaml -H 'Idempotency-Key: 4f1c' -d item=teapot /orders");
  command.callback([&] { explain(source, sample); });
}

void add_schema(CLI::App& app, std::string& dialect) {
  CLI::App& command = *app.add_subcommand("schema", "Print the table for receipts, and its grants");
  const std::map<std::string, std::string> other_names{
      {"postgres", "postgresql"}, {"mariadb", "mysql"}, {"sqlite3", "sqlite"}};
  command.add_option("DATABASE", dialect, "postgresql, mysql (for MariaDB too) or sqlite")
      ->required()
      ->transform(CLI::IsMember({"postgresql", "mysql", "sqlite"}, CLI::ignore_case).description(""))
      ->transform(CLI::Transformer(other_names, CLI::ignore_case).description(""));
  command.footer("Example:\n  onceguard schema postgresql | psql shop");
  command.callback([&] { std::cout << receipts::dialect_named(dialect).schema; });
}

int run(int argc, char** argv) {
  CLI::App app{"Stops a request that arrives twice from doing its work twice.", "onceguard"};
  app.set_version_flag("--version", "onceguard " ONCEGUARD_VERSION);
  app.require_subcommand(0, 1);
  ConfigSource source;
  SampleRequest sample;
  std::string dialect;
  add_serve(app, source);
  add_init(app);
  add_check(app, source);
  add_explain(app, source, sample);
  add_schema(app, dialect);
  app.footer("To begin:\n  onceguard serve --upstream http://127.0.0.1:3000");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : bad_input;
  }
  if (!app.get_subcommands().empty()) return EXIT_SUCCESS;
  std::cerr << app.help();
  return bad_input;
}

}  // namespace
}  // namespace onceguard::cli

int main(int argc, char** argv) {
  try {
    return onceguard::cli::run(argc, argv);
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << '\n';
    return onceguard::cli::bad_input;
  } catch (const std::exception& error) {
    std::cerr << "onceguard: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
