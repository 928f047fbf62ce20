#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace lockstep {

template <typename List, typename Item>
bool contains(const List& list, const Item& item) {
    return std::find(std::begin(list), std::end(list), item) != std::end(list);
}

/// The first item that passes the test, or null.
template <typename List, typename Test>
auto* first_where(List& list, const Test& test) {
    const auto found = std::find_if(std::begin(list), std::end(list), test);
    return found == std::end(list) ? nullptr : &*found;
}

/// A map's value for the key, or null.
template <typename Map, typename Key = typename Map::key_type>
auto* find_in(Map& map, const Key& key) {
    const auto found = map.find(key);
    return found == map.end() ? nullptr : &found->second;
}

/// What a function or a member gives for each item.
template <typename List, typename Function>
auto transformed(const List& list, const Function& function) {
    std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(list)))>> results;
    results.reserve(std::size(list));
    for (const auto& item : list) {
        results.push_back(std::invoke(function, item));
    }
    return results;
}

template <typename Item, typename List>
void append_all(std::vector<Item>& list, const List& more) {
    list.insert(list.end(), std::begin(more), std::end(more));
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
