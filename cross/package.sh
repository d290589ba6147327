#!/bin/sh
# Usage: cross/package.sh VERSION DIR ARCH...
# Builds the agent for each of amd64, arm64 and armv7 that is named, and writes
# a .deb and a .tar.gz of it, and SHA256SUMS, into DIR. Run it through `make cross`,
# which sets the build flags. The same commit and Go release give the same bytes.
set -eu
umask 022
version=$1
mkdir -p "$2"
out=$(realpath "$2")
shift 2
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}" LC_ALL=C
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# lay_out GOARCH ROOT
lay_out() {
	make -s agent GOOS=linux GOARCH="$1" GOARM=7 VERSION="$version" AGENT="$2/usr/bin/coppice-agent"
	install -D -m 0644 -t "$2/etc/coppice" systemd/agent.toml systemd/budget.toml
	install -D -m 0755 systemd/coppice-agent.init "$2/etc/init.d/coppice-agent"
	install -D -m 0644 -t "$2/lib/systemd/system" systemd/coppice-agent.service
	install -D -m 0644 -t "$2/usr/share/doc/coppice-agent" docs/agent.md docs/fleet.md systemd/vrf.conf
	install -m 0644 LICENSE "$2/usr/share/doc/coppice-agent/copyright"
	find "$2" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
}

# write_tar ROOT NAME
write_tar() {
	tar -C "$1" --sort=name --owner=0 --group=0 --numeric-owner --transform "s,^\.,$2," -cf "$scratch/$2.tar" .
	gzip -n <"$scratch/$2.tar" >"$out/$2.tar.gz"
}

# write_deb ROOT ARCH. It uses gzip, which the oldest dpkg on a switch can read.
write_deb() {
	size=$(($(wc -c <"$1/usr/bin/coppice-agent") / 1024))
	install -D -m 0755 -t "$1/DEBIAN" cross/debian/postinst cross/debian/prerm cross/debian/postrm
	(cd "$1" && find etc -type f | sort | sed 's,^,/,') >"$1/DEBIAN/conffiles"
	sed "s/@VERSION@/$version/; s/@ARCH@/$2/; s/@SIZE@/$size/" cross/debian/control >"$1/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$1" "$out/coppice-agent_${version}_$2.deb" >&2
}

for arch; do
	case $arch in
	amd64 | arm64) goarch=$arch debian=$arch ;;
	armv7) goarch=arm debian=armhf ;;
	*) echo "unknown architecture $arch: use amd64, arm64 or armv7" >&2 && exit 2 ;;
	esac
	lay_out "$goarch" "$scratch/$arch"
	write_tar "$scratch/$arch" "coppice-agent_${version}_linux_$arch"
	write_deb "$scratch/$arch" "$debian"
done
cd "$out"
sha256sum "coppice-agent_${version}_"* >SHA256SUMS
