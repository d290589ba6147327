#!/bin/sh
# Usage, in new mount and PID namespaces: overlay.sh DIR DEVICE FILE...
# Runs lifecycle.sh, one of the files, in an overlay of / that lives in memory.
set -eu
dir=$1 device=$2
shift 2
mount -t tmpfs scratch "$dir"
mkdir "$dir/upper" "$dir/work" "$dir/root"
mount -t overlay overlay -o "lowerdir=/,upperdir=$dir/upper,workdir=$dir/work" "$dir/root"
mount -t proc proc "$dir/root/proc"
mount -t tmpfs run "$dir/root/run"
mount --rbind /dev "$dir/root/dev"
mkdir "$dir/root/given"
cp "$@" "$dir/root/given"
chmod -R a+rX "$dir/root/given"
chroot "$dir/root" sh /given/lifecycle.sh "$device"
