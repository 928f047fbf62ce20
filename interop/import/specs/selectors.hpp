#pragma once

#include "platforms/target_facts.hpp"

namespace lockstep::interop {

/// A condition on the platform in an environment file, such as `linux and not aarch64`.
class Selector {
public:
    /// Nothing if the text is no such condition.
    static std::optional<Selector> parse(std::string_view text);

    bool selects(Platform platform) const;
    const std::string& str() const { return text_; }

private:
    explicit Selector(std::string text) : text_(std::move(text)) {}
    std::string text_;
};

} // namespace lockstep::interop
