#pragma once

#include "bench/script/trace.hpp"

namespace lockstep::bench {

struct TracePair {
    const Trace& first;
    const Trace& second;
    bool is_one_script = true; ///< so that their lines can be compared
    bool results_differ = true;
};

/// The first call whose output differs. A call that only one trace has is passed over, as logging
/// by the clock makes such calls, unless what follows shows that it changed something.
std::optional<Divergence> first_divergence(const TracePair& pair);

/// "`aten.mm.default` at train.py:12, in the backward pass".
std::string describe_place(const OperatorPlace& place);
/// What that call says of the cause. The runs are named in the order of the TracePair.
std::string explain_divergence(const Divergence& divergence, const std::string& first,
                               const std::string& second);

} // namespace lockstep::bench
