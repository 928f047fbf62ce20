#pragma once

#include "base/document/toml_value.hpp"
#include "base/error.hpp"
#include "base/os/process.hpp"

namespace lockstep {

/// Puts `${NAME}` in place of the secrets in what is about to enter a manifest.
class SecretNamer {
public:
    /// A secret that has been given a name.
    struct Named {
        std::string name;
        std::string value;
        std::string description; ///< "the password for `lab.example`"
    };

    /// Names that `manifest` or `variables` use for something else are avoided, and a variable
    /// that holds the very secret lends its name.
    explicit SecretNamer(std::string manifest = {}, Variables variables = {});

    /// `text` with a name for each secret of its addresses.
    std::string in_addresses(std::string_view text);
    /// The same for the value of a variable or a build setting, which may itself be one.
    std::string in_value(const std::string& key, std::string_view value);

    const std::vector<Named>& named() const { return named_; }

private:
    bool is_free(const std::string& name, std::string_view value, const std::string& context) const;
    void record(Named secret);

    std::string manifest_;
    Variables variables_;
    std::vector<Named> named_;
};

/// A setting that spells out a secret which a lock would copy. Logins in the addresses of sources
/// are none, since a lock leaves those out.
struct LiteralSecret {
    std::string target; ///< empty for a shared setting
    std::string key;
    bool is_variable = false; ///< or a build setting; otherwise it is an address
    Error refusal;            ///< located, with the line that settles it
};

/// Those of a manifest's shared settings, or of one target's table.
std::vector<LiteralSecret> literal_secrets(const TomlValue& scope);

/// Whether an address in `text` spells out a secret in its query, which a lock would copy.
bool holds_query_secret(std::string_view text);
/// The end of a hint that says how to set the secrets that `namer` has named, or "".
std::string export_advice(const SecretNamer& namer);
inline constexpr const char* why_not_in_lock = "lockstep.lock is meant to be committed and shared";

} // namespace lockstep
