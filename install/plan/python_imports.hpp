#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// The absolute names of the modules that Python source may import, from those statements and calls
/// that hold `word`. `package` is the dotted name of the source's folder. Reads lines, not the
/// grammar, and errs towards more names: `from a import b` gives both `a` and `a.b`.
std::vector<std::string> imports_mentioning(std::string_view word, std::string_view source,
                                            std::string_view package);

} // namespace lockstep
