#!/bin/sh
# A node's first process, in the node's folder and namespaces. When stdin closes it ends, and the kernel kills
# every daemon and container with it: a power cut.
set -eu
hostname "$NODE"

# Of the kernel's settings, only those of the node's own network can be written.
mount -n --bind /proc/sys /proc/sys
mount -n --bind /proc/sys/net /proc/sys/net
mount -n -o remount,bind,ro /proc/sys
mount -n -t sysfs -o ro sysfs /sys
mount -n --bind /dev/null /dev/kmsg
mount -n -t tmpfs tmpfs /run
echo 1 >/proc/sys/net/ipv4/ip_forward

# Puts a plain file with this content over a setting.
shadow() {
  file=$(mktemp -p /run)
  echo "$2" >"$file"
  mount -n --bind "$file" "/proc/sys/$1"
}
shadow kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
# The kubelet will not start unless it can write these.
for setting in kernel/keys/root_maxbytes kernel/keys/root_maxkeys kernel/panic kernel/panic_on_oops \
  vm/overcommit_memory vm/panic_on_oom; do
  shadow "$setting" 0
done

# In a cgroup namespace, each of these has the node's own group for its root.
mount -n -t tmpfs tmpfs /sys/fs/cgroup
for hierarchy in $HIERARCHIES; do
  mkdir "/sys/fs/cgroup/${hierarchy#name=}"
  mount -n -t cgroup -o "$hierarchy" cgroup "/sys/fs/cgroup/${hierarchy#name=}"
done

# The node's disk, which outlasts a reboot.
for folder in var/lib var/log; do
  mkdir -p "$folder"
  mount -n --bind "$folder" "/$folder"
done
mount -n --make-rshared /

# In the background, so that a power cut is felt at any point.
{
  containerd --config containerd.toml &
  until ctr version >/dev/null 2>&1; do sleep 0.1; done
  if [ ! -d /var/lib/kubelet ]; then
    ctr --namespace k8s.io images import ../images.tar
  fi
  kube-proxy --kubeconfig ../admin.json --proxy-mode nftables --cluster-cidr "$PODS" \
    --conntrack-max-per-core 0 --oom-score-adj 0 &
  exec kubelet --kubeconfig ../admin.json --config kubelet.json --node-ip "$ADDRESS" --node-labels pool=a
} &
# The shell reaps orphans while it waits for a command, and not while it reads.
cat
