//! Performs a plan's runs on this machine, one at a time.
//!
//! Invariant: each result is on disk before the next run starts, and a run that is on disk is never repeated.

use crate::folder::{FORMAT, Folder, Log, Manifest, Slot, StoredRun};
use crate::point::axis;
use crate::{Error, Plan, Point, Result, job, status_name};
use gclab_engine::os::{Machine, stolen_time};
use gclab_harness::RunRequest;
use gclab_harness::record::RunRecord;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

/// The policy whose minimum heap is the unit, unless the study names another.
const MINHEAP_POLICY: &str = "serial";

impl Plan<'_> {
    /// Performs the runs that `folder` lacks.
    pub fn sweep(&mut self, folder: &Folder) -> Result<()> {
        let _lock = folder.claim(self.study)?;
        let manifest = self.prepare(folder, true)?;
        let mut log = Log::open(&folder.runs_path())?;
        self.perform(&self.slots(), &mut log)?;
        folder.write_manifest(&Manifest { steal_ms: log.steal_ms(), ..manifest })?;
        self.make_models(folder)
    }

    /// Writes the manifest, or checks the one that is there, and finds the minimum heaps that it lacks.
    pub(crate) fn prepare(&mut self, folder: &Folder, needs_same_host: bool) -> Result<Manifest> {
        let mut manifest = if folder.has_manifest() { self.adopt(folder, needs_same_host)? } else { self.manifest()? };
        self.inputs = manifest.inputs.clone();
        folder.write_manifest(&manifest)?;
        for point in &self.points {
            let workload = point.workload_words().map_err(Error::Input)?.join(" ");
            if point.heap_multiple().map_err(Error::Input)?.is_some() && !self.minimum_heaps.contains_key(&workload) {
                self.minimum_heaps.insert(workload.clone(), self.find_minimum_heap(&workload, point)?);
                manifest.minimum_heaps = self.minimum_heaps.clone();
                folder.write_manifest(&manifest)?;
            }
        }
        let mut multiples = self.points.iter().filter(|point| matches!(point.heap_multiple(), Ok(Some(_))));
        multiples.try_for_each(|point| self.check(point).map_err(|problem| self.blame(point, problem)))?;
        Ok(manifest)
    }

    /// Takes over the folder's manifest, if this build and machine would have written the same.
    pub(crate) fn adopt(&mut self, folder: &Folder, needs_same_host: bool) -> Result<Manifest> {
        let stored = folder.manifest()?;
        let mut differences = stored.differences(&self.manifest()?);
        differences.retain(|difference| needs_same_host || difference.name != "machine.host");
        if !differences.is_empty() {
            let lines: String = differences.iter().map(|difference| format!("\n  {difference}")).collect();
            return Err(folder.refuse(&format!("results of another build or machine:{lines}")));
        }
        if stored.points != self.points {
            return Err(folder.refuse("results for another choice of the study's points"));
        }
        self.require_inputs(&stored.inputs)?;
        (self.minimum_heaps, self.inputs) = (stored.minimum_heaps.clone(), stored.inputs.clone());
        Ok(stored)
    }

    fn manifest(&self) -> Result<Manifest> {
        Ok(Manifest {
            format: FORMAT,
            build: self.lab.build()?,
            machine: Machine::current(),
            jdks: self.peers.versions(&self.points),
            inputs: self.hash_inputs()?,
            order_seed: self.study.method.seed,
            steal_ms: None,
            minimum_heaps: self.minimum_heaps.clone(),
            points: self.points.clone(),
        })
    }

    fn find_minimum_heap(&self, workload: &str, point: &Point) -> Result<u64> {
        let (method, registry) = (&self.study.method, self.lab.registry);
        let usual = registry.policy(MINHEAP_POLICY).or_else(|_| registry.default_policy())?.spec.name;
        let policy = method.minheap_policy.as_ref().map_or(usual, |policy| &policy.text);
        let baseline = point.only(|name| name == axis::CPUS).with(axis::WORKLOAD, workload).with(axis::POLICY, policy);
        eprintln!("Finding the minimum heap of {workload} on {policy}");
        let request = job::request(&baseline, None, |_| false).map_err(Error::Input)?;
        let request = RunRequest { directory: self.study.directory.clone(), ..request };
        let found = self.lab.minimum_heap(&request, method.timeout, |_, _| {})?;
        found.ok_or_else(|| Error::Failed(format!("{workload} runs out of memory in every heap on {policy}")))
    }

    /// Performs those of `slots` that `log` lacks.
    pub(crate) fn perform(&self, slots: &[Slot], log: &mut Log) -> Result<()> {
        // Each run reads its file itself, and may need the memory.
        self.lab.registry.workloads().iter().for_each(|workload| workload.forget_files());
        let pending = Vec::from_iter(slots.iter().filter(|slot| !log.has(slot)));
        if pending.len() < slots.len() {
            eprintln!("{} of {} runs are already done", slots.len() - pending.len(), slots.len());
        }
        // The bar is redrawn only between runs, so that it takes no CPU from one.
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix} {wide_msg}").expect("it is valid");
        let (bar, node) = (ProgressBar::new(pending.len() as u64).with_style(style), Machine::current().host);
        for (done, &slot) in pending.iter().enumerate() {
            let left = (done > 0).then(|| bar.elapsed().mul_f64((pending.len() - done) as f64 / done as f64));
            bar.set_prefix(left.map_or(String::new(), |left| format!("({} left)", HumanDuration(left))));
            bar.set_message(slot.point.to_string());
            bar.force_draw();
            if bar.is_hidden() {
                eprintln!("[{}/{}] {} {}", done + 1, pending.len(), slot.point, bar.prefix());
            }
            let stolen_before = stolen_time();
            let record = self.run(slot)?;
            if let Some(cause) = &record.error {
                bar.suspend(|| eprintln!("{}: {}: {cause}", slot.point, status_name(record.status)));
            }
            let stolen = stolen_time().zip(stolen_before).map(|(after, before)| after.saturating_sub(before));
            let steal_ms = stolen.map(|time| time.as_millis() as u64);
            log.append(&StoredRun { slot: slot.clone(), node: node.clone(), steal_ms, record })?;
            bar.inc(1);
        }
        bar.finish_and_clear();
        Ok(())
    }

    fn run(&self, slot: &Slot) -> Result<RunRecord> {
        let (mut request, limit) = (self.request(&slot.point).map_err(Error::Input)?, self.study.method.timeout);
        request.instruments.census = slot.repetition.is_none();
        request.instruments.counters = slot.repetition.is_some() && self.study.method.counters;
        let record = match slot.point.jdk() {
            Some(major) => self.peers.jdk(major).map_err(Error::Input)?.run(self.lab.registry, &request, limit),
            None => self.lab.run(&request, limit),
        }?;
        self.require_same_input(&request, &record).map(|()| record)
    }
}
