#pragma once

// The library deploy/ takes a locked target to machines that have no network or no lockstep. It
// reads sections of a lock and never solves. Each subfolder uses only those above it:
//
//   supply/   the files and local folders that some sections need, and relays for their downloads
//   pack/     the pack, one tar file with a lock and all that it needs. `index` is the format,
//             `pack` writes one, `reader` checks one, and `sources` lets a sync install from it.
//             A local folder travels as a tar archive of its files. `archives` finds package files
//             on this machine, in the cache or in earlier packs, before anything is downloaded
//   mirror/   a folder of static indexes and channels: `plan` says which files go where, `catalog`
//             records them, and `pages` makes the listings from the catalog
//   image/    OCI, SIF and squashfs images. `contents` turns install's FilePlan into tar members
//             without making a tree, `base_image` checks what they go on, `startup` stands in for
//             `lockstep run`, and `oci` or one of the `tools` writes the file. `mount` and
//             `container` use a finished image
//   recipes/  a Dockerfile or an Apptainer definition that runs `lockstep sync`
//   slurm/    a JobPlan becomes a script (`job`), is queued (`scheduler`, `submission`), followed
//             (`watch`) and judged (`outcome`). Its nodes install from a pack (`job_packs`)
//
// `fetching`, beside this file, fills the cache for `lockstep fetch`.

#include "deploy/fetching.hpp"
#include "deploy/image/image.hpp"
#include "deploy/mirror/mirror.hpp"
#include "deploy/pack/pack.hpp"
#include "deploy/recipes/recipes.hpp"
