#include "cli/frame/command.hpp"

namespace lockstep::cli {

std::vector<std::string> Option::values() const {
    using Values = std::vector<std::string>;
    return std::visit(
        []<typename Type>(const Type* held) {
            if constexpr (std::is_same_v<Type, bool>) {
                return Values(*held ? 1 : 0);
            } else if constexpr (std::is_same_v<Type, Values>) {
                return *held;
            } else if constexpr (std::is_same_v<Type, std::optional<std::string>>) {
                return *held ? Values{**held} : Values();
            } else {
                return held->empty() ? Values() : Values{*held};
            }
        },
        variable);
}

void Option::assign(const std::vector<std::string>& typed) const {
    std::visit(
        [&typed]<typename Type>(Type* held) {
            if constexpr (std::is_same_v<Type, bool>) {
                *held = true;
            } else if constexpr (std::is_same_v<Type, std::vector<std::string>>) {
                *held = typed;
            } else {
                *held = typed.back();
            }
        },
        variable);
}

Option required(Option option) {
    option.is_required = true;
    return option;
}

Option rest(Option option) {
    option.takes_rest = true;
    return option;
}

Options joined(std::initializer_list<Options> groups) {
    Options all;
    for (const Options& group : groups) {
        all.insert(all.end(), group.begin(), group.end());
    }
    return all;
}

} // namespace lockstep::cli
