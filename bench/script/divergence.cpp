#include "bench/script/divergence.hpp"

#include <fmt/format.h>

namespace lockstep::bench {
namespace {

/// How many calls of their own two traces may have before they are taken to have parted for good.
constexpr std::size_t longest_detour = 200;

struct CallIndices {
    std::size_t first = 0;
    std::size_t second = 0;
};

bool is_same_place(const TracePair& pair, const CallIndices& at) {
    const OperatorPlace& one = pair.first.places[pair.first.calls[at.first].place];
    const OperatorPlace& other = pair.second.places[pair.second.calls[at.second].place];
    return (!pair.is_one_script || one.line == other.line) && one.name == other.name;
}

/// The nearest calls after `at` that are of one place. In a loop, either trace may seem to be the
/// one that left the path, so equal outputs after a detour of only one are sought first.
std::optional<CallIndices> end_of_detour(const TracePair& pair, const CallIndices& at) {
    const auto meet = [&pair](const CallIndices& next) {
        return next.first < pair.first.calls.size() && next.second < pair.second.calls.size() &&
               is_same_place(pair, next);
    };
    for (std::size_t length = 1; length <= longest_detour; ++length) {
        for (const CallIndices& next : {CallIndices{at.first, at.second + length},
                                        CallIndices{at.first + length, at.second}}) {
            if (meet(next) &&
                pair.first.calls[next.first].outputs == pair.second.calls[next.second].outputs) {
                return next;
            }
        }
    }
    for (std::size_t length = 1; length <= longest_detour; ++length) {
        for (std::size_t in_first = 0; in_first <= length; ++in_first) {
            if (const CallIndices next{at.first + in_first, at.second + length - in_first};
                meet(next)) {
                return next;
            }
        }
    }
    return std::nullopt;
}

Divergence call_at(const Trace& trace, std::size_t index, bool same_inputs, std::uint64_t only_in) {
    return {trace.places[trace.calls[index].place], same_inputs, index + 1, only_in};
}

/// The first call between `at` and `end`, of the second trace if that has any.
Divergence detour_between(const TracePair& pair, const CallIndices& at, const CallIndices& end) {
    if (end.second == at.second) {
        return call_at(pair.first, at.first, false, 1);
    }
    const bool same_inputs = end.first > at.first && pair.first.calls[at.first].inputs ==
                                                         pair.second.calls[at.second].inputs;
    return call_at(pair.second, at.second, same_inputs, 2);
}

} // namespace

std::optional<Divergence> first_divergence(const TracePair& pair) {
    const CallIndices ends{pair.first.calls.size(), pair.second.calls.size()};
    std::optional<Divergence> last_detour;
    CallIndices at;
    while (at.first < ends.first && at.second < ends.second) {
        const TracedCall& one = pair.first.calls[at.first];
        const TracedCall& other = pair.second.calls[at.second];
        if (one.outputs == other.outputs) {
            at = {at.first + 1, at.second + 1};
        } else if (is_same_place(pair, at)) {
            const bool same_inputs = one.inputs == other.inputs;
            return !same_inputs && last_detour ? last_detour
                                               : call_at(pair.second, at.second, same_inputs, 0);
        } else {
            const CallIndices end = end_of_detour(pair, at).value_or(ends);
            last_detour = detour_between(pair, at, end);
            at = end;
        }
    }
    const bool is_cut = pair.first.left_out > 0 || pair.second.left_out > 0;
    if (!is_cut && (at.first < ends.first || at.second < ends.second)) {
        last_detour = detour_between(pair, at, ends);
    }
    return pair.results_differ ? last_detour : std::nullopt;
}

std::string describe_place(const OperatorPlace& place) {
    return fmt::format("`{}`{}{}{}", place.name,
                       place.file.empty() ? "" : fmt::format(" at {}:{}", place.file, place.line),
                       place.within.empty() ? "" : fmt::format(" (in {})", place.within),
                       place.is_backward ? ", in the backward pass" : "");
}

std::string explain_divergence(const Divergence& divergence, const std::string& first,
                               const std::string& second) {
    if (divergence.only_in != 0) {
        return fmt::format("only {} runs it there, so the program or a package took another path",
                           divergence.only_in == 1 ? first : second);
    }
    if (divergence.place.name.starts_with("aten.lift_fresh")) {
        return "its inputs differ already: data from Python or NumPy enters torch there";
    }
    if (!divergence.same_inputs) {
        return "its inputs differ already: look at what that line gets from Python, NumPy or a "
               "file";
    }
    return divergence.place.is_random
               ? "its inputs were the same, and it draws random numbers: the seeds differ, or "
                 "else its kernels"
               : "its inputs were the same, so the operator itself computed other bits";
}

} // namespace lockstep::bench
