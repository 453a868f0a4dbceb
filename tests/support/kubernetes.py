"""A real kube-apiserver and etcd on loopback, and Helm pointed at them. There is no node, so no pod runs."""

import base64
import json
import secrets
import ssl
import subprocess
from contextlib import contextmanager

import httpx2

from fusion_cli.local.servers import free_port
from support.containers import Container
from support.project import until
from support.servers import loopback_certificate, process, status_of
from support.tools import conda_tool


class Kubernetes:
    def __init__(self, folder, api):
        self._folder, self.api = folder, api

    def helm(self, *args):
        env = {"HOME": str(self._folder), "KUBECONFIG": str(self._folder / "kubeconfig")}
        command = [conda_tool("kubernetes-helm", "helm"), *args]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.api.post("/api/v1/namespaces", json={"metadata": {"name": name, "labels": labels}}).raise_for_status()
        return name

    def all(self, namespace, kind, group="api/v1"):
        found = self.api.get(f"/{group}/namespaces/{namespace}/{kind}").raise_for_status().json()["items"]
        return {item["metadata"]["name"]: item for item in found}

    def containers(self, namespace):
        """What a kubelet would start."""
        maps, held, services = (self.all(namespace, kind) for kind in ("configmaps", "secrets", "services"))
        kinds = {"statefulsets": "apps", "jobs": "batch", "cronjobs": "batch", "deployments": "apps"}
        found = (self.all(namespace, kind, f"apis/{group}/v1") for kind, group in kinds.items())
        for name, item in (pair for items in found for pair in items.items()):
            template = item["spec"].get("jobTemplate", item)["spec"]["template"]
            [container] = template["spec"]["containers"]
            volumes = {one["name"]: one for one in template["spec"]["volumes"]}
            labels, env, mounts = template["metadata"]["labels"].items(), {}, {}
            for variable in container["env"]:
                if not (source := variable.get("valueFrom", {}).get("secretKeyRef")):
                    env[variable["name"]] = variable["value"]
                elif source["key"] in held[source["name"]]["data"] or not source.get("optional"):
                    env[variable["name"]] = base64.b64decode(held[source["name"]]["data"][source["key"]]).decode()
            for mount in container["volumeMounts"]:
                source = volumes.get(mount["name"], {}).get("configMap")
                mounts[mount["mountPath"]] = maps[source["name"]]["data"] if source else {}
            host = next((host for host, one in services.items() if one["spec"]["selector"].items() <= labels), name)
            entrypoint = container.get("command")
            yield Container(host, container["image"], container["args"], env, mounts, template["spec"], entrypoint)


@contextmanager
def kubernetes(folder):
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex(16)
    loopback_certificate(folder / "crt", folder / "key")
    (folder / "tokens").write_text(f"{token},test,test,system:masters\n")
    url = f"https://127.0.0.1:{port}"
    config = {
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(folder / "crt")}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(config))
    etcd = f"""--listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer}
        --initial-advertise-peer-urls={peer} --initial-cluster=default={peer} --unsafe-no-fsync"""
    server = f"""--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --tls-cert-file=crt --tls-private-key-file=key --token-auth-file=tokens --endpoint-reconciler-type=none
        --service-account-key-file=crt --service-account-signing-key-file=key --service-account-issuer={url}
        --service-cluster-ip-range=10.0.0.0/24"""
    trust = ssl.create_default_context(cafile=folder / "crt")
    with (
        process(folder, [conda_tool("etcd", "etcd"), *etcd.split()], {}),
        process(folder, [conda_tool("kubernetes-server", "kube-apiserver"), *server.split()], {}) as running,
        httpx2.Client(base_url=url, verify=trust, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as api,
    ):

        def ready():
            assert running.poll() is None, (folder / "kube-apiserver.log").read_text()
            return status_of(url + "/readyz", verify=trust, headers=api.headers) == 200

        until(ready)
        yield Kubernetes(folder, api)
