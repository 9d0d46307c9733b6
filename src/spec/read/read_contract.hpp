#pragma once

#include <filesystem>

#include "spec/contract.hpp"
#include "spec/json/field.hpp"

namespace opvet {

// The keys for one op. Throws SpecFault.
Contract read_contract(const Field& field);
// Of the text of those keys. Throws SpecFault.
Contract parse_contract(std::string_view text);
// With the key "compute" alone. Throws SpecFault.
Contract contract_of_compute(std::string_view name);

// These throw InputError, which names `origin` or the file, the place and the cause.
Contracts parse_contracts(std::string_view text, const std::string& origin);
Contracts load_contracts(const std::filesystem::path& file);

// The keys of both, and those of `above` where both have them. Throws InputError where they cannot hold together.
Contract overlaid(const Contract& below, const Contract& above);

// With the keys of these JSON objects, which may be empty strings. Where two have a key, the one that asks less of the
// kernel stays.
Contract accepting_all(Contract contract, const std::vector<std::string>& offers);

}  // namespace opvet
