#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/import.hpp"

namespace lockstep::interop {

/// The obstacle of a part that uv's `conflicts` name.
inline constexpr const char* uv_conflict_words = "uv's `conflicts` allow only one at a time";

/// The extras and dependency groups of a pyproject.toml, wherever its tools keep them, and which of
/// them a reading has used. Names are normalised. It points into the document.
class OptionalLists {
public:
    using Kind = OptionalPart::Kind;
    struct Rival {
        std::string words; ///< "the extra `cpu`"
        Place place;
    };

    OptionalLists(std::string file, const TomlValue& document);

    /// The project's name, or "".
    const std::string& own_name() const { return own_name_; }
    std::vector<std::string> names(Kind kind) const;
    /// The lists that make up one extra or group. Throws Error at `asker` if there is none; the
    /// document itself stands for the command line.
    const std::vector<const TomlValue*>& named(Kind kind, const std::string& name,
                                               const TomlValue& asker) const;

    void use(Kind kind, const std::string& name);
    /// Marks a used group as one that is there for its own sake.
    void choose_group(const std::string& name);
    std::vector<std::string> used(Kind kind) const;
    /// A used extra or group that uv's `conflicts` keep apart from this one.
    std::optional<Rival> rival_of(Kind kind, const std::string& name) const;

    std::vector<OptionalPart> parts() const;

private:
    using Key = std::pair<Kind, std::string>;
    struct Lists {
        std::vector<const TomlValue*> values;
        OptionalPart::Use use = OptionalPart::Use::none;
    };
    struct Conflict {
        std::vector<Key> members;
        Place place;
    };

    void collect(Kind kind, std::string_view path);
    void collect_conflicts();

    std::string file_;
    const TomlValue& document_;
    std::string own_name_;
    std::map<Key, Lists> lists_;
    std::vector<Conflict> conflicts_;
};

// Each gives the groups among `names` that a tool installs unasked, as normalised strings at the
// place that says so.
std::vector<TomlValue> uv_default_groups(const TomlValue& document,
                                         const std::vector<std::string>& names);
/// Poetry and PDM install every group, but for those that Poetry's table calls optional.
std::vector<TomlValue> required_groups(const TomlValue& document,
                                       const std::vector<std::string>& names);
/// Those of the tool that the document is written for, which is uv unless it shows another.
std::vector<TomlValue> default_groups_of(const TomlValue& document,
                                         const std::vector<std::string>& names);

} // namespace lockstep::interop
