#pragma once

#include "base/document/toml_value.hpp"
#include "base/error.hpp"
#include "base/os/process.hpp"

namespace lockstep {

struct LockedTarget;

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
/// Whether the value of this variable or build setting needs `public = true` to enter a lock.
bool needs_public(const std::string& key, std::string_view value);

/// Throws Error if the address of a package spells out a secret. After a manifest that has none,
/// that is one which another package's requirements gave.
void reject_secrets_of_packages(const LockedTarget& target);

enum class Copied { addresses, everything };

/// The failure to copy `target` into `holder`, such as "a pack", if what is copied spells out a
/// secret. `lock` writes none, but a lock may be of any age.
std::optional<Error> secret_in_lock(const LockedTarget& target, std::string_view holder,
                                    Copied copied = Copied::everything);
/// Throws that failure, if there is one.
void reject_secrets_in_lock(const LockedTarget& target, std::string_view holder,
                            Copied copied = Copied::everything);

} // namespace lockstep
