#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <linux/fuse.h>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <sys/stat.h>
#include <utility>
#include <vector>

namespace shared_fs {

/// An error number for the kernel.
struct Refusal {
    int number;
};

struct Node;
using Name = std::pair<Node*, std::string>;

/// One inode. Nodes are never freed, and their addresses are their numbers for the kernel.
struct Node {
    std::vector<Name> names;
    std::set<int> descriptors; ///< These reach a file that has lost its names.
};

/// Which names lead to which inodes, since a descriptor for each would pass the limit on open
/// files.
class Tree {
public:
    Node* node(std::uint64_t id) {
        return id == FUSE_ROOT_ID ? &root_ : reinterpret_cast<Node*>(id);
    }

    /// Relative to the covered folder, or absolute for an open file that has no name.
    std::string path(const Node* node) {
        const std::lock_guard lock(mutex_);
        if (node->names.empty() && !node->descriptors.empty()) {
            return "/proc/self/fd/" + std::to_string(*node->descriptors.begin());
        }
        std::string path;
        for (; node != &root_; node = node->names.back().first) {
            if (node->names.empty()) {
                throw Refusal{ENOENT};
            }
            path.insert(0, "/" + node->names.back().second);
        }
        return "." + path;
    }

    Node* add(const Name& name, ino_t inode) {
        const std::lock_guard lock(mutex_);
        Node*& node = nodes_[inode];
        if (node == nullptr) {
            node = new Node;
        }
        std::erase(node->names, name);
        node->names.push_back(name);
        return node;
    }

    bool knows(const Name& name, ino_t inode) {
        const std::lock_guard lock(mutex_);
        const auto found = nodes_.find(inode);
        return found != nodes_.end() && std::ranges::count(found->second->names, name) != 0;
    }

    /// `status` is from before the name went. The disk may give a freed inode to a new file.
    void remove(const Name& name, const struct stat& status, bool moved = false) {
        const std::lock_guard lock(mutex_);
        if (const auto found = nodes_.find(status.st_ino); found != nodes_.end()) {
            std::erase(found->second->names, name);
            if (!moved && (S_ISDIR(status.st_mode) || status.st_nlink == 1)) {
                nodes_.erase(found);
            }
        }
    }

    void opened(Node* node, int descriptor) {
        const std::lock_guard lock(mutex_);
        node->descriptors.insert(descriptor);
    }

    void closed(Node* node, int descriptor) {
        const std::lock_guard lock(mutex_);
        node->descriptors.erase(descriptor);
    }

private:
    std::mutex mutex_;
    Node root_;
    std::map<ino_t, Node*> nodes_;
};

} // namespace shared_fs
