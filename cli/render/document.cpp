#include "cli/render/document.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace lockstep::cli {

std::string markdown_prose(std::string_view text) {
    const std::string line = replace_all(printable(without_address_secrets(text)), "\n", " ");
    const auto parts = split(line, '`');
    std::string out;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        // Two spans that touch would read as one with a doubled backtick.
        const bool is_span =
            i % 2 == 1 && i + 1 < parts.size() && !parts[i].empty() && !out.ends_with('`');
        if (is_span && parts[i].find('|') == std::string_view::npos) {
            out.append("`").append(parts[i]).append("`");
            continue;
        }
        for (const char c : parts[i]) {
            out.append(std::string_view("\\*_[]<>|~&#").find(c) == std::string_view::npos ? ""
                                                                                          : "\\")
                .push_back(c);
        }
    }
    return out;
}

std::string markdown_table(const TextRows& rows) {
    std::string out;
    for (const auto& row : rows) {
        for (const std::string& cell : row) {
            out += "| " + markdown_prose(cell) + " ";
        }
        out += "|\n";
        if (&row == rows.data()) {
            out += "|" + join(std::vector<std::string>(row.size(), "---"), "|") + "|\n";
        }
    }
    return out + "\n";
}

std::string chosen_format(const DocumentOptions& options, const Invocation& invocation) {
    const fs::path ending = fs::path(options.out.value_or("")).extension();
    std::string format = !options.format.empty()                        ? options.format
                         : ending == ".md"                              ? "markdown"
                         : ending == ".html"                            ? "html"
                         : ending == ".json" || invocation.console.json ? "json"
                                                                        : "text";
    if (format == "text" && options.out) {
        throw Error(ErrorCode::usage, "`--out` needs a format", {},
                    "end the name with .md, .html or .json, or send the text to a file with `>`");
    }
    return invocation.console.json && !options.out ? "json" : format;
}

void deliver(const std::string& rendered, const DocumentOptions& options, Invocation& invocation) {
    const std::string document = invocation.console.safe_result(rendered);
    const std::string file = options.out.value_or("");
    if (file.empty()) {
        invocation.console.write(document);
    } else if (!invocation.dry_run) {
        write_file_atomically(file, document);
        invocation.console.status("Wrote " + file);
    }
}

} // namespace lockstep::cli
