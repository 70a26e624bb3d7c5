# shellcheck shell=bash disable=SC2154 # root and cache come from setup.sh
# Finding, fetching or building an MPICH whose accept and connect work. A version number does not
# tell: Debian 12's has the functions, and they fail. So every candidate has to pass a probe.

mpich_version=5.0.2
libfabric_version=2.6.0 # conda-forge's MPICH would accept any from 1.14, and some lose messages
mpich_url=https://github.com/pmodels/mpich/releases/download/v$mpich_version/mpich-$mpich_version.tar.gz
mpich_sha256=928c2f18d350a91443fe8024ad01ce2c6009e9c551e0a73e797fc567f119137d
probe_sources=("$root"/daemon/engine/{probe_main,probe,pmi,compat/{descriptors,gate,loopback,shared_memory,version}}.c)

# Build and run the daemon's own probe. DIR holds the candidate's mpich.pc.
probe_mpich() (
    export PKG_CONFIG_PATH=$1
    libdir=$(pkg-config --variable=libdir mpich) || exit
    cc -o "$1/probe" -D_GNU_SOURCE -I"$root" \
        "${probe_sources[@]}" "$root"/lib/base/{error,text}.c -ljansson \
        -I"$(pkg-config --variable=includedir mpich)" -L"$libdir" -Wl,-rpath,"$libdir" -lmpich &&
        "$1/probe" </dev/null
)

# Succeed, and set mpich_pc_dir, if the MPICH that this mpich.pc describes passes the probe.
# The file is copied to a directory of its own, since its neighbours in a conda prefix would shadow
# the system's libraries. A pass is remembered until a library or the probe changes.
try_mpich() {
    local pc=$1 library id
    local -a libraries
    [[ -f $pc ]] || return
    library=$(pkg-config --variable=libdir "$pc")/libmpich.so
    mapfile -t libraries < <(ldd "$library" 2>&1 | awk '$1 ~ /^libfabric/ { print $3 }')
    libraries+=("$library")
    id=$({ cat "$pc" "${probe_sources[@]}" && stat -L -c '%s %Y' "${libraries[@]}"; } 2>&1 | sha256sum)
    mpich_pc_dir=$cache/probed/${id:0:16}
    [[ -f $mpich_pc_dir/passed ]] && return

    mkdir -p "$mpich_pc_dir"
    cp "$pc" "$mpich_pc_dir/mpich.pc"
    if ! probe_mpich "$mpich_pc_dir" >"$mpich_pc_dir/log" 2>&1; then
        say "the MPICH of $pc fails the probe; see $mpich_pc_dir/log"
        return 1
    fi
    say "using the MPICH of $pc"
    touch "$mpich_pc_dir/passed"
}

try_mpich_prefix() {
    local pc
    for pc in "$1"/lib{,64,/*-linux-*}/pkgconfig/mpich.pc; do
        try_mpich "$pc" && return
    done
    return 1
}

try_conda_mpich() {
    local prefix=$cache/mpich-$mpich_version-conda tool
    compgen -G "$prefix/conda-meta/libfabric1-$libfabric_version-*" >/dev/null &&
        try_mpich_prefix "$prefix" && return
    for tool in micromamba mamba conda; do
        command -v "$tool" >/dev/null || continue
        need_packages ca-certificates
        say "installing conda-forge's MPICH $mpich_version with $tool in $prefix (180 MB)"
        rm -rf "$prefix"
        quietly "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge \
            "mpich=$mpich_version" "libfabric1=$libfabric_version" &&
            try_mpich_prefix "$prefix" && return
    done
    return 1
}

# For the tests: export MPI4PY_PYTHON, a Python whose mpi4py is for MPICH, as Debian's is not.
# Without conda it stays unset, and the tests that need it say that they were skipped.
find_mpi4py() {
    local prefix=$cache/mpi4py-$mpich_version-conda tool lock
    [[ ! ${MPI4PY_PYTHON:-} ]] || return 0
    tool=$(command -v micromamba mamba conda | head -n 1) || true
    mkdir -p "$cache"
    exec {lock}>"$cache/lock"
    flock "$lock"
    if [[ $tool && ! -f $prefix/complete ]]; then
        need_packages ca-certificates
        say "installing conda-forge's mpi4py with ${tool##*/} in $prefix (300 MB)"
        rm -rf "$prefix"
        quietly "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge mpi4py \
            "mpich=$mpich_version" "libfabric1=$libfabric_version" ||
            die "cannot install mpi4py; set MPI4PY_PYTHON to a Python that has one for MPICH"
        touch "$prefix/complete"
    fi
    exec {lock}>&-
    [[ ! -f $prefix/complete ]] || export MPI4PY_PYTHON=$prefix/bin/python3
}

# compile_mpich ARCHIVE PREFIX, in an empty current directory.
compile_mpich() {
    tar -xf "$1" --strip-components=1 --no-same-owner &&
        ./configure --prefix="$2" --with-device=ch4:ofi --with-libfabric=embedded \
            --with-datatype-engine=dataloop --disable-fortran --disable-cxx --disable-static &&
        MAKEFLAGS=${MAKEFLAGS:--j$(nproc)} make install &&
        mkdir -p "$2/share/licenses/mpich" &&
        find . -maxdepth 3 \( -name 'COPYRIGHT' -o -name 'COPYING' -o -name 'LICENSE' \) \
            -exec cp --parents {} "$2/share/licenses/mpich" \;
}

try_source_mpich() {
    local archive=${MPICH_TARBALL:-} sum=$mpich_sha256
    if [[ $archive ]]; then
        [[ -f $archive ]] || die "MPICH_TARBALL is $archive, which is not a file"
        archive=$(realpath "$archive")
        sum=$(sha256sum <"$archive")
    fi
    local prefix=$cache/mpich-source-${sum:0:16}
    if [[ ! -f $prefix/complete ]]; then
        need_packages g++ make perl python3 xz-utils curl ca-certificates
        if [[ ! $archive ]]; then
            archive=$cache/${mpich_url##*/}
            say "downloading $mpich_url"
            curl -fsSL -o "$archive" "$mpich_url" || return
            sha256sum --status -c <<<"$sum  $archive" ||
                die "$archive does not have the release's SHA-256, $sum; not building it"
        fi
        say "building $archive in $prefix, which takes ten minutes or more"
        rm -rf "$prefix" "$prefix.build"
        mkdir "$prefix.build"
        (cd "$prefix.build" && compile_mpich "$archive" "$prefix") >"$prefix.log" 2>&1 ||
            die "MPICH did not build; see $prefix.log"
        rm -rf "$prefix.build"
        touch "$prefix/complete"
    fi
    try_mpich_prefix "$prefix"
}

# Set mpich_pc_dir to a directory that holds only the mpich.pc of a working MPICH, or exit.
find_mpich() {
    local lock
    mkdir -p "$cache"
    exec {lock}>"$cache/lock"
    flock "$lock"
    if [[ ${MPICH_PREFIX:-} ]]; then
        try_mpich_prefix "$MPICH_PREFIX" ||
            die "MPICH_PREFIX is $MPICH_PREFIX, which holds no working MPICH with a" \
                "lib/pkgconfig/mpich.pc; correct it, or unset it to have one found"
    else
        try_mpich "$(pkg-config --variable=pcfiledir mpich 2>/dev/null)/mpich.pc" ||
            try_conda_mpich || try_source_mpich ||
            die "found no MPICH that can accept and connect; install micromamba, or set" \
                "MPICH_PREFIX to an MPICH $mpich_version or MPICH_TARBALL to its source archive"
    fi
    exec {lock}>&-
}
