#pragma once

#include <array>
#include <string_view>

namespace lockstep {

/// A source that lockstep knows by name, other than `pypi` and the channel host's channels.
struct BuiltinRow {
    std::string_view name; ///< a final `*` stands for a variant, which is added to each address
    bool is_channel = false;
    std::string_view addresses; ///< separated by spaces
    bool forbidden_means_absent = false;
};

/// A longer name comes before the one that it starts with.
inline constexpr std::array builtin_rows{
    BuiltinRow{
        "pytorch-nightly-*", false,
        "https://download.pytorch.org/whl/nightly https://download-r2.pytorch.org/whl/nightly",
        true},
    BuiltinRow{"pytorch-test-*", false,
               "https://download.pytorch.org/whl/test https://download-r2.pytorch.org/whl/test",
               true},
    BuiltinRow{"pytorch-*", false,
               "https://download.pytorch.org/whl https://download-r2.pytorch.org/whl", true},
    BuiltinRow{"ibm-power", false, "https://wheels.developerfirst.ibm.com/ppc64le/linux/+simple"},
    BuiltinRow{"open-ce", true, "https://ftp.osuosl.org/pub/open-ce/current"},
};

} // namespace lockstep
