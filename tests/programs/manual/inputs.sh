# shellcheck shell=bash
# Makes the programs and the dumps that the manual's examples name.

mkdir programs dumps
cd programs || exit
cp "$CONTEXT/app.py" "$CONTEXT/job.py" .
cp "$CHECKOUT/examples/relax.c" .
ln -s "$CHECKOUT/tests" "$CHECKOUT/examples" .
# shellcheck disable=SC2046
mpicc -O2 relax.c $(pkg-config --cflags --libs profconcat) -o relax
printf '#!/bin/sh\nexec ./relax 20\n' >solver
chmod +x solver
go build -o indexer "$CHECKOUT/tests/programs/indexer.go"

cd ../dumps || exit
app=../programs/app.py
mpirun -n 2 env SLURM_JOB_ID=1234 PROFCONCAT_JOB=1234.0 PROFCONCAT_MANIFESTS="$PWD" \
  python -m profconcat "$app"
sed -i "s|^$PWD/||" "profconcat-$UID/1234" # each example has its own copy of this folder

mkdir traces
for rank in 0 1; do
  export OMPI_COMM_WORLD_RANK=$rank
  memray run -q -o "memray.$rank.bin" "$app"
  pyinstrument -r pyisession -o "rank.$rank.pyisession" "$app"
  unset OMPI_COMM_WORLD_RANK
  ../programs/indexer "$rank" 200
  printf 'main (app.py:1);solve (app.py:9) 7\n' >"spy.$rank.txt"
  printf '# austin: 3.7.0\nP41;T0:41;app.py:main:1;app.py:solve:9 700\n' >"austin.$rank"
  profconcat "spy.$rank.txt" --format speedscope "spy.$rank.json"
  printf '{"distributedInfo": {"rank": %d, "world_size": 2}, "traceEvents": [%s]}' "$rank" \
    '{"ph": "X", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 0, "dur": 900}' >"traces/$rank.json"
  cp "prof.$rank" "prof.$rank.thread"
  cp "prof.$rank" "prof.node1.$rank"
done
rm ../programs/indexer

profconcat 'rank.%d.pyisession' job.pyisession
profconcat 'prof.%d' -o job.pcprof -o main.pcprof -o branch.pcprof -o old.pcprof
mkdir -p dumps old new run profconcat-1234/partials/1234.0
for folder in dumps old new run; do cp prof.? "$folder"; done
cp job.pcprof profconcat-1234/partials/1234.0/node1.pcprof
