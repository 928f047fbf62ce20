#include "bench/protocol.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/script/arguments.hpp"

#include <cstdlib>
#include <fmt/format.h>

namespace lockstep::embedded {
std::string_view python_runner();
std::string_view script_bootstrap();
std::string_view script_digests();
std::string_view script_package();
std::string_view script_places();
std::string_view script_program();
std::string_view script_results();
std::string_view script_tracer();
std::string_view script_workers();
} // namespace lockstep::embedded

namespace lockstep::bench {
namespace {

constexpr std::string_view record_mark = "\n@lockstep ";

Error garbled(const std::string& cause) {
    return {
        ErrorCode::process,
        "the runner's reply is garbled",
        {cause},
        "a launcher must start one copy of its command, and pass stdin and stdout on unchanged"};
}

std::string setting(std::string_view key, std::string_view value) {
    if (value.find('\n') != std::string_view::npos) {
        throw Error(ErrorCode::unsupported, fmt::format("`{}` holds a line end", value), {},
                    "rename the file or folder");
    }
    return fmt::format("{} {}\n", key, value);
}

/// A Python expression that gives `text`.
std::string python_text(std::string_view text) {
    std::string literal;
    for (const char c : text) {
        const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
        literal +=
            plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    return fmt::format(R"(b"{}".decode("utf-8", "surrogateescape"))", literal);
}

/// Python statements that hand the package in bench/script/ to the runner.
std::string script_modules() {
    std::string statements;
    for (const auto& [name, text] : {std::pair{"__init__", embedded::script_package()},
                                     {"bootstrap", embedded::script_bootstrap()},
                                     {"digests", embedded::script_digests()},
                                     {"places", embedded::script_places()},
                                     {"program", embedded::script_program()},
                                     {"results", embedded::script_results()},
                                     {"tracer", embedded::script_tracer()},
                                     {"workers", embedded::script_workers()}}) {
        statements += fmt::format("SCRIPT_MODULES[\"{}\"] = {}\n", name, python_text(text));
    }
    return statements;
}

TensorView tensor_of(const std::vector<std::string_view>& words, std::string_view content) {
    if (words.size() != 4) {
        throw garbled("a tensor lacks its type or shape");
    }
    TensorView tensor{.type = parse_number_type(words[1]), .bytes = content};
    for (const std::string_view length : split(words[2].substr(1), ',')) {
        if (const auto value = parse_unsigned(length)) {
            tensor.shape.push_back(*value);
        }
    }
    if (element_count(tensor.shape) * size_of(tensor.type) != content.size()) {
        throw garbled("a tensor's bytes do not fit its shape");
    }
    return tensor;
}

void add_to_result(RawResult& result, const std::vector<std::string_view>& words,
                   std::string_view content) {
    const std::string_view kind = words[0];
    if (kind == "failure") {
        result.failure = printable(trim(content));
    } else if (kind == "seconds") {
        for (const std::string_view word : split_words(content)) {
            result.seconds.push_back(std::strtod(std::string(word).c_str(), nullptr));
        }
    } else if (kind == "output") {
        result.output = tensor_of(words, content);
    } else if (kind == "repeat") {
        result.repeat = tensor_of(words, content);
    } else if (kind == "reference") {
        result.reference = tensor_of(words, content);
    } else if (kind == "tolerance") {
        result.tolerance = tensor_of(words, content);
    } else {
        throw garbled(fmt::format("it has a record `{}`", kind));
    }
}

void add_record(RunnerReply& reply, const std::vector<std::string_view>& words,
                std::string_view content) {
    const std::string_view kind = words[0];
    if (kind == "start") {
        if (++reply.starts > 1) {
            throw garbled("more than one runner replied");
        }
    } else if (kind == "end") {
        reply.complete = true;
    } else if (kind == "stage") {
        reply.stage = content;
    } else if (kind == "trace") {
        reply.trace = content;
    } else if (kind == "abort") {
        reply.abort = trim(content);
    } else if (kind == "fact" || kind == "variable") {
        (kind == "fact" ? reply.facts : reply.variables)[std::string(words[1])] =
            printable(content);
    } else if (kind == "workload") {
        reply.results.push_back({.name = printable(content)});
    } else if (reply.results.empty()) {
        throw garbled(fmt::format("its record `{}` belongs to no workload", kind));
    } else {
        add_to_result(reply.results.back(), words, content);
    }
}

} // namespace

std::string libtorch_input(const RunnerRequest& request) {
    std::string text =
        setting("device", request.device) + fmt::format("seconds {}\n", request.seconds);
    if (request.deterministic) {
        text += setting("deterministic", "yes");
    }
    if (!request.needs_torch) {
        text += setting("without-torch", "yes");
    }
    if (!request.script.empty()) {
        text += setting("script", script_word(request.script));
    }
    for (const std::string& word : request.argv) {
        text += setting("script", script_word(word));
    }
    if (request.trace) {
        text += setting("trace", "yes");
    }
    for (const std::string& name : request.variables) {
        text += setting("variable", name);
    }
    for (const std::string& library : request.load) {
        text += setting("load", library);
    }
    for (const Workload& each : request.workloads) {
        text += fmt::format("workload {} {} {} {} {} {}\n", each.name, each.dtype, each.inputs,
                            each.compute, each.expect, each.kind);
    }
    return text + '\n' + request.source;
}

std::string python_input(const RunnerRequest& request) {
    return fmt::format("{}\n{}\nmain({})\n", embedded::python_runner(),
                       request.script.empty() ? "" : script_modules(),
                       python_text(libtorch_input(request)));
}

RunnerReply parse_reply(std::string output) {
    RunnerReply reply{std::make_shared<const std::string>(std::move(output))};
    std::string_view text = *reply.text;
    for (std::size_t at = text.find(record_mark); at != std::string_view::npos;
         at = text.find(record_mark)) {
        text.remove_prefix(at + record_mark.size());
        const std::size_t line_end = text.find('\n');
        if (line_end == std::string_view::npos) {
            break;
        }
        const std::vector<std::string_view> words = split_words(text.substr(0, line_end));
        const auto length = words.size() < 2 ? std::nullopt : parse_unsigned(words.back());
        if (!length || text[line_end - 1] == '\r') {
            throw garbled("a record's first line was changed on its way");
        }
        text.remove_prefix(line_end + 1);
        if (*length > text.size()) {
            break;
        }
        add_record(reply, words, text.substr(0, *length));
        text.remove_prefix(*length);
    }
    return reply;
}

} // namespace lockstep::bench
