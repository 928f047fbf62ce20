#pragma once

#include "base/document/manifest_file.hpp"
#include "base/document/toml_editor.hpp"
#include "lockfiles/manifest/request_names.hpp"

#include <functional>

namespace lockstep {

/// A list of requests in a manifest's file.
struct RequestList {
    Ecosystem kind = Ecosystem::pypi;
    std::string target; ///< empty for a shared one
    std::string group;  ///< normalised; empty for what is in no group
    /// Whether it is one of a pyproject.toml's lists for all tools. Then `path` starts at the top
    /// of the file, and else at the manifest's root table.
    bool is_standard = false;
    TomlPath path;

    bool operator==(const RequestList&) const = default;
};

/// Edits the lists of a valid manifest of either kind.
class RequestListEditor {
public:
    using Test = std::function<bool(const std::string& entry)>;

    RequestListEditor(std::string_view bytes, const std::string& file);

    std::string bytes() const { return editor_.bytes(); }
    /// The editor, with paths that start at the manifest's root table, or at the top of the file.
    /// It is so until the next call of any other member.
    TomlEditor& manifest();
    TomlEditor& whole_file();

    /// Those that the file has, the standard ones first.
    std::vector<RequestList> lists();
    /// The list among lockstep's own keys, which need not be there yet. Throws Error if there is no
    /// such target, or if the group is switched off.
    RequestList own_list(Ecosystem kind, const std::string& target, const std::string& group);
    /// The standard list for a shared Python request, which need not be there yet. Nothing if the
    /// file has no place for one.
    std::optional<RequestList> standard_list(const std::string& group);
    /// A target's `without`, whose entries are names.
    static RequestList without_of(const std::string& target);

    /// Without the entries that include other groups.
    std::vector<std::string> entries(const RequestList& list);
    void append(const RequestList& list, const std::string& entry);
    void replace(const RequestList& list, const std::string& entry, const std::string& by);
    /// Whether anything was removed.
    bool remove(const RequestList& list, const Test& unwanted);

private:
    const TomlValue* find(const RequestList& list, const Test& wanted);
    TomlEditor& editor_of(const RequestList& list);

    ManifestFile file_;
    TomlEditor editor_;
};

} // namespace lockstep
