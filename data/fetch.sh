#!/usr/bin/env bash
# Fetches into FOLDER the meshes that the conversations and the marked parts are about.
# It needs git, unzip and a Debian system whose apt sources include non-free.
set -euo pipefail
mkdir -p "${1:?usage: data/fetch.sh FOLDER}"
cd "$1"

# NAME REPOSITORY COMMIT [SUBFOLDER]
repository() {
  git init -q "$1"
  git -C "$1" fetch -q --depth 1 "https://github.com/$2" "$3"
  git -C "$1" checkout -q FETCH_HEAD -- "${4:-.}"
}
repository kenney ETdoFresh/kenney.nl 45df48c4d45f8716216b1a9e22df0b69cd9f5932
repository basemesh M3-org/base-meshes 2b944200d24c8a7caf698257a3047619d3ab9268 models
repository quaternius trebeljahr/quaternius-showcase eab2e43a7e688dad1cc6be764c1c4ba593e1961c public/glb
scans=scalingup/environment/mujoco/assets/google_scanned_objects
repository gso real-stanford/scalingup 7fb7891e9f1038ffb66a392b8458a2d836426884 $scans
# These copies come without their material file.
find gso/$scans -name model.obj | while read -r mesh; do
  printf 'newmtl material_0\nmap_Kd texture.png\n' >"$(dirname "$mesh")/material_0.mtl"
done

mkdir -p packages sweethome3d
(cd packages && apt-get download sweethome3d-furniture sweethome3d-furniture-nonfree)
for package in packages/*.deb; do
  dpkg -x "$package" packages/files
done
for library in packages/files/usr/share/sweethome3d/furniture/*.sh3f; do
  unzip -qo "$library" -d "sweethome3d/$(basename "$library" .sh3f)"
done
