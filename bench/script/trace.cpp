#include "bench/script/trace.hpp"

#include "base/document/json_mapping.hpp"
#include "base/text.hpp"

#include <charconv>
#include <fmt/format.h>

namespace lockstep::bench {
namespace {

/// Hexadecimal: 4 for the place, and 8 for each digest.
constexpr std::size_t digits_per_call = 20;

void map_operator_place(JsonMapping& json, OperatorPlace& place) {
    json.required("operator", place.name);
    json.required("file", place.file);
    json.required("line", place.line);
    json.optional("within", place.within);
    json.optional("backward", place.is_backward);
    json.optional("random", place.is_random);
}

std::uint32_t hexadecimal_value(std::string_view digits) {
    std::uint32_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    return value;
}

} // namespace

void map_trace(JsonMapping& json, Trace& trace) {
    json.required("left_out", trace.left_out);
    json.required("places", trace.places, map_operator_place);
    std::string digits;
    for (const TracedCall& call : trace.calls) {
        digits += fmt::format("{:04x}{:08x}{:08x}", call.place, call.inputs, call.outputs);
    }
    json.required("calls", digits);
    const std::string damaged = "its trace is damaged";
    json.check(digits.size() % digits_per_call == 0 && is_lower_hex(digits), damaged);
    trace.calls.clear();
    for (std::string_view rest = digits; !rest.empty(); rest.remove_prefix(digits_per_call)) {
        trace.calls.push_back({hexadecimal_value(rest.substr(0, 4)),
                               hexadecimal_value(rest.substr(4, 8)),
                               hexadecimal_value(rest.substr(12, 8))});
        json.check(trace.calls.back().place < trace.places.size(), damaged);
    }
}

void map_divergence(JsonMapping& json, Divergence& divergence) {
    map_operator_place(json, divergence.place);
    json.required("same_inputs", divergence.same_inputs);
    json.required("number", divergence.number);
    json.optional("only_in", divergence.only_in);
}

void map_script_record(JsonMapping& json, ScriptRecord& record) {
    json.optional("unseeded", record.unseeded);
    json.optional("divergence", record.divergence, map_divergence);
    json.optional("other_results", record.has_other_results);
    json.optional("changed_by_trace", record.is_changed_by_trace);
    json.optional("trace", record.trace, map_trace);
}

} // namespace lockstep::bench
