# Sourced by the slow checks, with a name. Copies the tracked files to $work/source, so that the
# checkout's own build is left alone. The folder is temporary, unless DSFAST_WORK is set.
if [[ -n "${DSFAST_WORK:-}" ]]; then
    work="$(realpath --canonicalize-missing "$DSFAST_WORK/$1")"
else
    work="$(mktemp -d)"
    trap 'rm -rf "$work"' EXIT
fi
mkdir -p "$work/source"
# What was compiled may stay, but no Python file that the checkout no longer has.
find "$work/source" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
find "$work/source" -name '*.py' -delete
git ls-files -z | xargs -0 cp --parents --preserve=timestamps --target-directory "$work/source"

# Prints the requirements under these keys of pyproject.toml, one on each line.
requirements() {
    python3 -c '
import sys, tomllib
found = tomllib.load(open("pyproject.toml", "rb"))
lists = found["build-system"] | found["project"] | found["project"]["optional-dependencies"]
print(*(line for key in sys.argv[1:] for line in lists[key]), sep="\n")' "$@"
}
