#pragma once

#include "base/html.hpp"
#include "cli/frame/invocation.hpp"

namespace lockstep::cli {

using TextRows = std::vector<std::vector<std::string>>;

/// Keeps what is between backticks as code, and lets nothing else act as Markdown or HTML.
std::string markdown_prose(std::string_view text);
/// The first row is the heading.
std::string markdown_table(const TextRows& rows);

/// The form in which a result is wanted, and where.
struct DocumentOptions {
    std::string format;
    std::optional<std::string> out;
};

/// `text`, `json`, `markdown` or `html`: by `--json`, `--format` or the ending of `--out`.
std::string chosen_format(const DocumentOptions& options, const Invocation& invocation);
/// To the file of `--out`, else to stdout.
void deliver(const std::string& rendered, const DocumentOptions& options, Invocation& invocation);

} // namespace lockstep::cli
