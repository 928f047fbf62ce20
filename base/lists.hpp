#pragma once

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <vector>

namespace lockstep {

template <typename List, typename Item>
bool contains(const List& list, const Item& item) {
    return std::find(std::begin(list), std::end(list), item) != std::end(list);
}

/// Adds an item at the end, unless the list has it.
template <typename Item>
void add_once(std::vector<Item>& list, const std::type_identity_t<Item>& item) {
    if (!contains(list, item)) {
        list.push_back(item);
    }
}

/// The items in ascending order, each once.
template <typename Item>
std::vector<Item> sort_unique(std::vector<Item> list) {
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
    return list;
}

} // namespace lockstep
