# Two replicas, each with a GPU of its own, behind the service gpu-topkd:7411. It needs NVIDIA's device plugin,
# the image of deploy/container/Dockerfile, and a secret gpu-topkd whose key `tokens` has a token on each line.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-topkd
spec:
  replicas: 2
  strategy:
    rollingUpdate: # an update needs no spare GPU
      maxSurge: 0
      maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-topkd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpu-topkd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9411"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # more than --drain-delay and --grace-period together
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: gpu-topkd
          image: gpu-topkd:0.1.0
          command: [gpu-topkd]
          args:
            - --backend=gpu # a pod that has lost its GPU fails, and never serves from the CPU in its place
            - --listen=tcp:0.0.0.0:7411
            - --metrics=tcp:0.0.0.0:9411
            - --token-file=/etc/gpu-topkd/tokens
            - --drain-delay=5s
            - --read-only # a write would reach one replica alone; collections.yaml takes writes
          ports:
            - name: topk
              containerPort: 7411
            - name: metrics
              containerPort: 9411
          resources:
            requests:
              cpu: "2"
              memory: 8Gi
            limits:
              memory: 8Gi
              nvidia.com/gpu: 1
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tokens
              mountPath: /etc/gpu-topkd
              readOnly: true
      volumes:
        - name: tokens
          secret:
            secretName: gpu-topkd
            defaultMode: 0440
---
apiVersion: v1
kind: Service
metadata:
  name: gpu-topkd
spec:
  selector:
    app.kubernetes.io/name: gpu-topkd
  ports:
    - name: topk
      port: 7411
      targetPort: topk
