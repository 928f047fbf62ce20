#pragma once

#include "base/variables.hpp"

namespace lockstep {

// What counts as a secret, and how text is rid of one. Nothing else decides that.

/// A place in an address that is meant for a secret.
struct AddressSecret {
    enum class Kind {
        password,
        token,       ///< a user name alone, or with a password that says nothing
        conda_token, ///< `/t/TOKEN`
        path_token,  ///< the folder that some hosts' addresses start with
        query        ///< the value of a key such as `token` or `signature`
    };

    // Each is a view into the text that was searched.
    Kind kind;
    std::string_view value;
    std::string_view field;   ///< the value with what goes with it: `me:PW@`, `/t/X` or `key=X`
    std::string_view host;    ///< without the port
    std::string_view address; ///< all of it, from its scheme on

    /// A query or a folder is part of what an address names. The others only give access to it.
    bool is_login() const { return kind != Kind::query && kind != Kind::path_token; }
    /// Whether the secret itself is written here, and not `${NAME}` in its place.
    bool is_literal() const;
};

/// Those of every address in `text`, which may be a sentence or a file, in order.
std::vector<AddressSecret> address_secrets(std::string_view text);

/// Whether the name of a variable or setting says that it holds a secret: `HF_TOKEN`, `api-key`.
bool is_secret_name(std::string_view name);
/// Whether `value` spells out a secret under such a name. A switch or a `${NAME}` does not.
bool is_secret_value(std::string_view name, std::string_view value);

/// `text` without the login or conda token of any address, unless that is just a `${NAME}`. The
/// addresses still name the same things, so this is the form that a lock holds.
std::string without_logins(std::string_view text);
/// The same, and those with a `${NAME}` go too.
std::string without_any_login(std::string_view text);
/// `without_logins`, with `***` for each other literal secret.
std::string without_address_secrets(std::string_view text);
/// Text that is safe to show: `without_address_secrets`, with `***` also for the value in an
/// assignment such as `HF_TOKEN = "..."`.
std::string without_secrets(std::string_view text);

/// Those of `variables` that hold a secret long enough to be recognised inside other text.
Variables secret_variables(const Variables& variables);
/// `text` with `${NAME}` wherever the value of one of `secrets` stands as a word.
std::string with_names_for_values(std::string_view text, const Variables& secrets);
/// The same, but only within addresses.
std::string with_names_in_addresses(std::string text, const Variables& secrets);

/// `expand_variables` for an address. A value inside the login is escaped where it must be.
std::string expand_address(std::string_view address, const Variables& variables);

} // namespace lockstep
